// The keys of request cards, and the focus in a task's row.
// The selected card is the one that holds the focus, so nothing but the person selects one.
(() => {
  const on = (name, handle, capture) => document.addEventListener(name, handle, capture);
  const selected = () => document.activeElement?.closest(".request");
  const isPending = (card) => card.dataset.status === "pending";

  // Text that is typed with the focus in no field must approve nothing, though it has a j and an a.
  // So a waits until the card could be seen, and until there is a pause in any such typing.
  const glance = 300;
  const pause = 1000;
  let approveFrom = 0;
  const holdBack = (ms) => { approveFrom = Math.max(approveFrom, performance.now() + ms); };
  on("focusin", ({ target, relatedTarget }) => {
    if (target.closest(".request") !== relatedTarget?.closest(".request")) holdBack(glance);
  });

  const inSight = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };

  // A card that has closed still marks the place to go on from, unless it has moved to the end.
  const move = (step) => {
    const cards = [...document.querySelectorAll(".request")];
    const stops = cards.some(isPending) ? isPending : () => true;
    const current = selected();
    const at = cards.indexOf(current);
    const ahead = step > 0 ? cards.slice(at + 1) : cards.slice(0, Math.max(at, 0)).reverse();
    const next = ahead.find(stops) ?? (current && stops(current) ? current : cards.find(stops));
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: next.offsetHeight > next.closest(".panel-body, .sheet-scroll").clientHeight ? "start" : "nearest" });
  };

  const act = (card, key) => {
    const control = card.querySelector(`[data-key="${key}"]`);
    if (key === "a") {
      // With an editor open, a would seem to take the edit. Out of sight, it first shows what it approves.
      if (!control || performance.now() < approveFrom || card.querySelector(".alternatives > [open]")) return;
      if (inSight(control)) control.click();
      else control.scrollIntoView({ block: "nearest" });
    } else if (key === "e") {
      if (control) control.parentElement.open = true;
      card.querySelector(".typed :is(input, select, textarea)")?.focus();
    } else {
      (control ?? [...card.querySelectorAll("textarea")].find((box) => box.checkVisibility()))?.focus();
    }
  };

  on("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector(":popover-open")) return;
    const card = selected();
    if (key === "Escape" && card) return card === target ? card.blur() : card.focus({ preventScroll: true });
    if (target.matches("input, textarea, select") || !document.querySelector(".request")) return;
    if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
    else if (["a", "r", "e"].includes(key) && card && isPending(card) && !event.repeat) act(card, key);
    else return key.length === 1 && key !== " " && holdBack(pause);
    event.preventDefault();
  });

  // An update may take away the control that had the focus, or slide another card under the pointer.
  let pointer;
  let before = {};
  let slid = -Infinity;
  const underPointer = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(".request")?.id;
  on("pointermove", (event) => { pointer = event; });
  on("htmx:before:swap", () => { before = { selected: selected()?.id, pointed: underPointer() }; });
  on("htmx:after:swap", () => {
    if (underPointer() !== before.pointed) slid = performance.now();
    if (before.selected && document.activeElement === document.body) document.getElementById(before.selected)?.focus({ preventScroll: true });
  });
  on("click", (event) => {
    if (event.detail > 0 && event.target.closest(".request button") && performance.now() - slid < 500) event.preventDefault();
  }, true);

  // A task's row that opens takes the focus, and gives it back when it closes.
  let opener;
  on("click", ({ target }) => {
    const row = target.closest(".task-actions a, .task-close")?.closest(".task");
    const named = document.getElementById(`task-${target.closest("[data-opens]")?.dataset.opens}`);
    if (row) opener = (target.closest(".task-actions a") ?? row.querySelector('[aria-expanded="true"]'))?.id;
    else if (named) opener = named.querySelector(".task-actions a:last-child").id;
  }, true);
  on("htmx:after:swap", ({ detail: { ctx } }) => {
    if (!opener || ctx.target?.id !== "app") return;
    const link = document.getElementById(opener);
    const controls = link?.closest(".task").querySelector(".task-controls");
    opener = undefined;
    (controls?.querySelector("textarea") ?? link)?.focus();
    controls?.scrollIntoView({ block: "nearest" });
  });
  on("htmx:after:request", ({ detail: { ctx } }) => {
    if (ctx.response.raw.ok && ctx.sourceElement.matches(".correction")) ctx.sourceElement.querySelector(".task-close").click();
  });
})();
