// Time travel's keys, focus and scroll.
(() => {
  const on = (name, handle) => document.addEventListener(name, handle);

  // A step's link is replaced by the next page's, so keys pressed meanwhile wait their turn.
  let stepping = null; // the link that was followed, until the next key's turn
  const waiting = [];
  const step = (way) => {
    stepping = document.querySelector(`a[data-step="${way}"]`);
    if (stepping) stepping.click();
    else waiting.length = 0;
  };
  on("htmx:finally:request", ({ detail: { ctx } }) => {
    if (ctx.sourceElement === stepping) setTimeout(() => step(waiting.shift()));
  });
  on("keydown", (event) => {
    if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const { target } = event;
    // These have their own use for the arrows.
    if (target.closest('input, textarea, select, [popover]:not(#nav), .side[data-tab=""] #view')) return;
    if (target.scrollWidth > target.clientWidth + 1 && target.matches("pre, [tabindex]")) return;
    const inList = target.closest(".checkpoints") ? { ArrowDown: "previous", ArrowUp: "next" } : {};
    const way = { ArrowLeft: "previous", ArrowRight: "next", ...inList }[event.key];
    if (!way || !document.querySelector("[data-step]")) return;
    event.preventDefault();
    if (!stepping) step(way);
    else if (!event.repeat) waiting.push(way);
  });

  // Ctrl+Enter sends a fork's form.
  on("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest(".fork-form")?.requestSubmit(document.getElementById("fork"));
  });

  // The chosen row stays in sight, and has the focus if the list had it. A form that was asked for takes it.
  let chosen, form, listHadFocus;
  const follow = () => {
    const row = document.querySelector('.checkpoint > [aria-current="true"]');
    if (row && row !== chosen) {
      const list = row.closest(".checkpoints");
      const [at, frame] = [row, list].map((e) => e.getBoundingClientRect());
      if (at.top < frame.top || at.bottom > frame.bottom) list.scrollTop += at.top - frame.top - (frame.height - at.height) / 2;
      if (listHadFocus) row.focus({ preventScroll: true });
    }
    chosen = row;
    const now = document.querySelector(".fork-form");
    if (now?.id !== form && now?.matches("[data-asked]")) now.querySelector("textarea, #fork-model")?.focus();
    form = now?.id;
  };
  on("htmx:before:swap", () => { listHadFocus = Boolean(document.activeElement.closest(".checkpoints")); });
  on("htmx:after:swap", follow);
  on("DOMContentLoaded", follow);
})();
