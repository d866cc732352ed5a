// What every page needs beyond htmx: the connection's state, the title, the
// composer's keys and draft, and a conversation that keeps its place.
(() => {
  const root = document.documentElement;
  const on = (name, handle, capture) => document.addEventListener(name, handle, capture);

  // The connection. hx-sse retries a stream that drops, but not one that never opened.
  // A stream that ends is no loss, since tabs take turns. One that fails is, or that takes long to come back.
  let overdue;
  const unanswered = "Atelier did not answer. Check that it is running, then try again.";
  const connection = (state) => {
    clearTimeout(overdue);
    if (state === "live" && root.dataset.connection === "lost") {
      for (const error of document.querySelectorAll(".form-error")) if (error.textContent === unanswered) error.textContent = "";
    }
    root.dataset.connection = state;
  };
  on("htmx:sse:after:connection", () => connection("live"));
  on("htmx:sse:before:connection", ({ detail }) => {
    if (detail.connection.attempt !== 1) return;
    clearTimeout(overdue);
    overdue = setTimeout(connection, 10000, "lost");
  });
  on("htmx:sse:error", ({ detail }) => {
    // The thread has been deleted, and its address says so.
    if (detail.status === 404) location.reload();
    else connection("lost");
  });
  on("htmx:finally:request", ({ detail: { ctx } }) => {
    const source = ctx.sourceElement;
    if (!source.matches(".live") || !source.isConnected || ctx.response?.raw.ok) return;
    if (ctx.response?.status === 404) return location.reload();
    connection("lost");
    setTimeout(() => htmx.trigger(source, "retry"), 1000);
  });

  // The title counts the pending requests. A hidden tab has no stream, so it asks.
  const entitle = (count = document.getElementById("inbox-count")?.textContent) => {
    const heading = document.querySelector("#app h1")?.textContent;
    if (heading) document.title = `${count > 0 ? `(${count}) ` : ""}${heading} · Atelier`;
  };
  on("DOMContentLoaded", () => entitle());
  on("htmx:after:swap", () => entitle());
  setInterval(() => {
    const path = document.getElementById("app")?.dataset.count;
    if (path && document.hidden) fetch(path).then((reply) => reply.json()).then(entitle, () => {});
  }, 3000);

  // Back and Forward between a page's views morph as its links do, where htmx would reload it.
  on("htmx:before:history:restore", (event) => {
    event.preventDefault();
    htmx.trigger(document.body, "htmx:abort");
    htmx.ajax("GET", event.detail.path, { target: "#app", select: "#app", swap: "outerMorph show:none", headers: { "HX-Boosted": "true" } });
  });

  // A form that reaches no server has no reply to show, so say so here, until the connection is back.
  on("htmx:error", ({ detail: { ctx } }) => {
    if (ctx?.target?.matches?.(".form-error") && !ctx.response) ctx.target.textContent = unanswered;
  });

  // A form's last refusal, wherever it showed, goes when the form is sent again.
  on("submit", ({ target }) => {
    for (const error of (target.closest(".dock") ?? target).querySelectorAll(".form-error")) error.textContent = "";
    document.querySelector(target.getAttribute("hx-target"))?.replaceChildren();
  });

  on("click", async ({ target }) => {
    const button = target.closest("[data-copy]");
    if (!button) return;
    const text = button.dataset.copy || button.previousElementSibling.textContent;
    // Only localhost and HTTPS have a clipboard.
    if (!navigator.clipboard) return prompt("Copy this:", text);
    await navigator.clipboard.writeText(text);
    button.animate({ color: ["var(--green)", "var(--green)"] }, 1200);
  });

  // By the second click of a double click, another request may be under the pointer.
  on("click", (event) => {
    if (event.detail > 1 && event.target.closest("button")?.form) event.preventDefault();
  });

  // Nor does a double or held Enter send twice. Any other key or input in between makes it a new one.
  let entered = -Infinity;
  on("input", () => { entered = -Infinity; });
  on("keydown", (event) => {
    if (["Control", "Meta"].includes(event.key)) return;
    const { target } = event;
    const submits = target.form && (!target.matches("textarea") || (target.id === "message" ? !event.shiftKey : event.ctrlKey || event.metaKey));
    const sends = event.key === "Enter" && !event.isComposing && submits;
    if (sends && (event.repeat || event.timeStamp - entered < 500)) {
      event.preventDefault();
      event.stopPropagation();
    }
    entered = sends ? event.timeStamp : -Infinity;
  }, true);

  // A form that has been taken and leads to another page stays in view while that loads.
  let spent;
  on("htmx:after:request", ({ detail: { ctx } }) => {
    if (ctx.hx.redirect) spent = ctx.sourceElement;
  });
  on("htmx:config:request", (event) => {
    if (event.target === spent) event.preventDefault();
  });
  on("input", () => { spent = undefined; });
  addEventListener("pageshow", () => { spent = undefined; });

  // An update takes away a button that has done its work, such as Stop. The focus goes to the message box,
  // or else to the nearest place that is no button. On a phone it avoids fields, which would raise the keyboard.
  const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;
  let around = [];
  on("htmx:before:swap", () => {
    around = [];
    for (let e = document.activeElement?.closest("button"); e; e = e.parentElement) around.push(e);
  });
  on("htmx:after:swap", () => {
    if (!around.length || around[0].isConnected || document.activeElement !== document.body) return;
    const box = hasKeyboard() && around.some((e) => e.matches(".conversation")) && document.getElementById("message");
    const harmless = around.filter((e) => e.isConnected).flatMap((e) => [...e.querySelectorAll(`a[href], [tabindex]${hasKeyboard() ? ", textarea" : ""}`)]);
    [box, ...harmless].find((e) => e && e.checkVisibility())?.focus({ preventScroll: true });
  });

  // The composer. Its draft outlasts a reload, or a look at another page.
  const draftKey = () => `draft:${location.pathname}`;
  const saveDraft = (text) => {
    if (text) sessionStorage.setItem(draftKey(), text);
    else sessionStorage.removeItem(draftKey());
  };
  on("input", ({ target }) => {
    if (target.id === "message") saveDraft(target.value);
  });
  on("keydown", (event) => {
    if (event.target.id !== "message" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });
  // Escape leaves a field for the conversation, where the keys of cards and of time travel work.
  on("keydown", ({ key, target, isComposing }) => {
    if (key === "Escape" && !isComposing && target.matches(".dock :is(input, textarea, select)")) scroller().focus({ preventScroll: true });
  });
  on("htmx:after:request", ({ detail: { ctx } }) => {
    if (ctx.response.raw.ok && ctx.sourceElement.matches(".rename")) ctx.sourceElement.closest("[popover]").hidePopover();
    if (!ctx.response.raw.ok || !ctx.sourceElement.matches("#composer, .starters")) return;
    toEnd();
    if (ctx.sourceElement.id !== "composer") return;
    // Keep whatever was typed while the message was on its way.
    const box = document.getElementById("message");
    const sent = ctx.request.body.get("message").replaceAll("\r\n", "\n");
    if (box.value.startsWith(sent)) box.value = box.value.slice(sent.length);
    saveDraft(box.value);
    box.focus();
  });

  // The conversation follows new text while the reader is at its end, and
  // otherwise holds the entry that they are reading still.
  const scroller = () => document.getElementById("scroller");
  const toEnd = () => scroller()?.scrollTo(0, scroller().scrollHeight);
  const atEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < 32;
  let restorePlace = () => {};
  on("htmx:before:swap", () => {
    const pane = scroller();
    restorePlace = () => {};
    if (!pane?.querySelector("#transcript")) return;
    if (atEnd(pane)) {
      restorePlace = toEnd;
      return;
    }
    const edge = pane.getBoundingClientRect().top;
    const entry = [...pane.querySelectorAll("#transcript > .entry")].find((e) => e.getBoundingClientRect().bottom > edge);
    const top = entry?.getBoundingClientRect().top;
    restorePlace = () => {
      if (entry?.isConnected) pane.scrollTop += entry.getBoundingClientRect().top - top;
    };
  });
  on("htmx:after:swap", ({ detail: { ctx } }) => {
    restorePlace();
    if (ctx.target?.matches?.(".form-error:not(:empty)")) ctx.target.scrollIntoView({ block: "nearest" });
  });

  on("DOMContentLoaded", () => {
    const box = document.getElementById("message");
    if (box) box.value ||= sessionStorage.getItem(draftKey()) ?? "";
    // Not the autofocus attribute, which htmx would obey again after each swap.
    if (matchMedia("(pointer: fine)").matches) box?.focus({ preventScroll: true });
    if (!document.getElementById("transcript")) return;
    // The pane also shrinks, with the window or as the composer grows.
    // A resize scrolls it too, before the observer hears, and that is not the reader's doing.
    const size = () => `${scroller().clientWidth} ${scroller().clientHeight}`;
    let following = true;
    let known = size();
    scroller().addEventListener("scroll", () => {
      if (size() === known) following = atEnd(scroller());
    });
    new ResizeObserver(() => {
      known = size();
      if (following) toEnd();
    }).observe(scroller());
    toEnd();
  });
})();
