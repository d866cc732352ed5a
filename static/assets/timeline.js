// The waterfall opens at what is chosen, or else at its end, and follows new
// rows while the reader is there. The focus goes into a call and back out with it.
(() => {
  const pane = () => document.getElementById("waterfall");
  const openCall = () => document.getElementById("close-call");
  let before = {};

  const arrive = () => {
    const chosen = pane().querySelector(".span[aria-current]") ?? pane().querySelector(".span[data-later]");
    const top = (element) => element.getBoundingClientRect().top;
    pane().scrollTop += chosen ? top(chosen) - top(pane()) - pane().clientHeight / 2 : pane().scrollHeight;
  };

  document.addEventListener("htmx:before:swap", () => {
    const shown = pane();
    before = {
      place: shown?.dataset.place,
      following: shown && shown.scrollHeight - shown.scrollTop - shown.clientHeight < 8,
      inCall: Boolean(openCall()),
      focused: Boolean(document.activeElement?.closest("#timeline")),
    };
  });

  document.addEventListener("htmx:after:swap", () => {
    if (pane() && pane().dataset.place !== before.place) arrive();
    else if (pane() && before.following) pane().scrollTop = pane().scrollHeight;
    if (!before.focused || before.inCall === Boolean(openCall())) return;
    (openCall() ?? document.querySelector("#timeline .span[aria-current]") ?? document.querySelector("#timeline .switch [aria-current=true]"))?.focus({ preventScroll: true });
  });

  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && target.closest("#timeline")) openCall()?.click();
  });

  document.addEventListener("DOMContentLoaded", () => pane() && arrive());
})();
