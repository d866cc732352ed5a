// What a person has typed into a list's row or a fork's form stays until they send it or give it up.
(() => {
  const on = (name, handle, capture) => document.addEventListener(name, handle, capture);
  const fieldsOf = (element) => [...element.querySelectorAll('input:not([type="hidden"]), textarea, select')];
  const edited = (field) => {
    if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
    return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
  };

  const reveal = (element) => {
    for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  };

  // The entries of a card or a fork's form outlast a reload. They come back only to the same request or fork.
  const storageKey = () => `typed:${location.pathname}`;
  const keptFields = () => [...document.querySelectorAll(".request, .fork-form")].flatMap((owner) => fieldsOf(owner).map((field) =>
    [JSON.stringify([owner.id, field.form.dataset.holds, field.name, field.type === "checkbox" && field.value]), field]));
  const entryOf = (field) => (field.type === "checkbox" ? "checked" : "value");
  addEventListener("pagehide", () => {
    const entries = keptFields().filter(([, field]) => edited(field)).map(([name, field]) => [name, field[entryOf(field)]]);
    sessionStorage.removeItem(storageKey());
    if (entries.length) sessionStorage.setItem(storageKey(), JSON.stringify(entries));
  });
  on("DOMContentLoaded", () => {
    const entries = new Map(JSON.parse(sessionStorage.getItem(storageKey())));
    for (const [name, field] of keptFields()) {
      if (!entries.has(name)) continue;
      field[entryOf(field)] = entries.get(name);
      reveal(field);
    }
  });

  // A live list drops a row that has slid to another page, or left the filter.
  // One that is in use is put back into the update as it stands.
  const inUse = (row) => row.querySelector(":popover-open") ||
    fieldsOf(row).some((field) => !field.closest("[popover]") && (field === document.activeElement || edited(field)));
  const adrift = new WeakSet();
  on("htmx:before:swap", ({ detail: { tasks } }) => {
    for (const { type, target, fragment } of tasks) {
      if (type !== "partial" || !target) continue;
      for (const list of target.querySelectorAll("[data-rows]")) {
        const update = fragment.getElementById(list.id);
        let next = null;
        for (const row of update ? [...list.children].reverse() : []) {
          const same = fragment.getElementById(row.id);
          adrift.delete(row);
          if (same) next = same;
          else if (inUse(row)) {
            next = update.insertBefore(row.cloneNode(true), next);
            adrift.add(row);
          }
        }
      }
    }
  });
  on("toggle", ({ target, newState }) => {
    const row = target.closest("[data-rows] > *");
    if (target.popover && newState === "closed" && adrift.has(row)) row.remove();
  }, true);

  // Each decision on a card sends only its own form. One that leaves typed work out takes a second press.
  let warned, notice;
  const withdraw = () => {
    if (warned) notice.textContent = "";
    warned = undefined;
  };
  on("submit", (event) => {
    const { target, submitter } = event;
    const unsent = [...target.closest(".request")?.querySelectorAll("form[data-holds]") ?? []]
      .filter((form) => (form !== target || submitter?.matches("[data-bare]")) && fieldsOf(form).some(edited));
    if (warned && warned === submitter) return withdraw();
    if (!submitter || !unsent.length) return;
    event.preventDefault();
    event.stopPropagation();
    withdraw();
    warned = submitter;
    notice = target.closest(".request").querySelector(":scope > .form-error");
    const what = [...new Set(unsent.map((form) => form.dataset.holds))].join(" or ");
    // An open editor changes what the button reads.
    unsent.forEach(reveal);
    notice.textContent = `“${submitter.innerText.trim()}” does not send your ${what}. Press it again to go on without that.`;
    notice.scrollIntoView({ block: "nearest" });
  }, true);
  on("input", ({ target }) => {
    if (warned?.closest(".request")?.contains(target)) withdraw();
  });
  on("htmx:after:swap", () => {
    if (warned && !warned.isConnected) withdraw();
  });
})();
