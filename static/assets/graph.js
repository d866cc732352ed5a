// The graph's pan, zoom and links. The server draws it to fit, and the camera is a
// rule in a style sheet of its own, which no morph can undo.
(() => {
  const on = (name, handle, options) => document.addEventListener(name, handle, options);
  const canvas = () => document.getElementById("graph");
  const within = (event) => event.target.closest?.("#graph");
  const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets.push(sheet);
  let camera = { x: 0, y: 0, zoom: 1 };

  const fit = () => {
    camera = { x: 0, y: 0, zoom: 1 };
    sheet.replaceSync("");
  };
  // Some of the drawing always stays in view.
  const pan = (dx, dy) => {
    const { clientWidth: width, clientHeight: height } = canvas().firstElementChild;
    const [reachX, reachY] = [(width * camera.zoom) / 2, (height * camera.zoom) / 2];
    camera.x = clamp(camera.x + dx, -reachX, reachX);
    camera.y = clamp(camera.y + dy, -reachY, reachY);
    sheet.replaceSync(`#graph { touch-action: none }
      #graph > svg { transform: translate(${camera.x}px, ${camera.y}px) scale(${camera.zoom}) }`);
  };
  // The point at clientX and clientY stays where it is. However large the graph, it can be seen at three times its own size.
  const zoom = (factor, at) => {
    const drawing = canvas().firstElementChild;
    const { width, height } = drawing.viewBox.baseVal;
    const most = 3 * Math.max(width / drawing.clientWidth, height / drawing.clientHeight);
    const ratio = clamp(camera.zoom * factor, 0.5, most) / camera.zoom;
    const frame = canvas().getBoundingClientRect();
    const x = at ? at.clientX - frame.x - frame.width / 2 : 0;
    const y = at ? at.clientY - frame.y - frame.height / 2 : 0;
    camera.zoom *= ratio;
    pan((x - camera.x) * (1 - ratio), (y - camera.y) * (1 - ratio));
  };
  const moves = { in: () => zoom(1.3), out: () => zoom(1 / 1.3), fit };

  const keys = {
    ArrowLeft: () => pan(48, 0), ArrowRight: () => pan(-48, 0), ArrowUp: () => pan(0, 48), ArrowDown: () => pan(0, -48),
    "+": moves.in, "=": moves.in, "-": moves.out, 0: fit,
  };
  // It captures, since the arrow keys step through checkpoints anywhere else.
  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !event.target.closest?.("#graph-tab")) return;
    if (event.key === "Escape" && !document.querySelector("#stops:popover-open")) document.getElementById("node-close")?.click();
    if (!keys[event.key] || !event.target.closest("#graph, [data-zoom]")) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  }, true);

  // A trackpad's pinch arrives as a wheel with Ctrl.
  on("wheel", (event) => {
    if (!within(event) || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), event);
  }, { passive: false });

  // One pointer drags, and two pinch.
  const pointers = new Map();
  let dragged = false;
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  on("pointerdown", (event) => {
    if (pointers.size === 0) dragged = false;
    if (within(event) && event.button === 0) pointers.set(event.pointerId, event);
  });
  on("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || !canvas() || (!dragged && apart(event, last) < 4)) return;
    dragged = true;
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoom(apart(event, other) / (apart(last, other) || 1), other);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
    pointers.set(event.pointerId, event);
  });
  for (const name of ["pointerup", "pointercancel"]) on(name, (event) => pointers.delete(event.pointerId));
  on("dragstart", (event) => within(event) && event.preventDefault());

  // A node that the keyboard reaches comes into view.
  on("focusin", ({ target }) => {
    if (!target.matches("#graph a:focus-visible")) return;
    const [node, frame] = [target.querySelector(".target"), canvas()].map((e) => e.getBoundingClientRect());
    const dx = Math.max(0, frame.left - node.left) + Math.min(0, frame.right - node.right);
    const dy = Math.max(0, frame.top - node.top) + Math.min(0, frame.bottom - node.bottom);
    if (dx || dy) pan(dx + Math.sign(dx) * 16, dy + Math.sign(dy) * 16);
  });

  // htmx boosts no link of an SVG, so these morph the page from here.
  on("click", async (event) => {
    const move = event.target.closest("[data-zoom]")?.dataset.zoom;
    if (move) return moves[move]();
    // The focus would otherwise go with the details that close.
    if (event.target.closest("#node-close")) document.querySelector("#graph [aria-current=true]")?.focus();
    const link = event.target.closest("#graph a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const byKeyboard = event.detail === 0;
    if (dragged && !byKeyboard) return;
    await htmx.ajax("GET", link.getAttribute("href"), {
      source: canvas(), target: "#app", select: "#app", swap: "outerMorph show:none", push: "true", headers: { "HX-Boosted": "true" },
    });
    if (byKeyboard && link.matches(".face")) document.getElementById("node-detail")?.focus();
  });
})();
