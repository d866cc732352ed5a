// The composer's attachments: chosen, pasted or dropped, and each removable.
(() => {
  const picker = () => document.getElementById("attachments");
  let files = [];

  // Like the draft, they outlast a reload or a look at another page. The storage is small,
  // so it has only the name of a file that does not fit.
  const storageKey = `attachments:${location.pathname}`;
  const room = 2 << 20;
  const dataURL = (file) => new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result);
    reader.readAsDataURL(file);
  });
  const save = async (list) => {
    if (!list.length) return sessionStorage.removeItem(storageKey);
    sessionStorage.setItem(storageKey, JSON.stringify(list.map(({ name }) => ({ name }))));
    let used = 0;
    const saved = await Promise.all(list.map(async (file) => {
      if (used + file.size > room) return { name: file.name };
      used += file.size;
      return { name: file.name, data: await dataURL(file) };
    }));
    try {
      if (list === files) sessionStorage.setItem(storageKey, JSON.stringify(saved));
    } catch {
      // Other threads' attachments have taken the room, and the names stay.
    }
  };

  const keep = (list) => {
    files = list;
    const transfer = new DataTransfer();
    const template = document.getElementById("chosen-file").content.firstElementChild;
    document.getElementById("chosen").replaceChildren(...files.map((file) => {
      transfer.items.add(file);
      const chip = template.cloneNode(true);
      chip.querySelector(".clip").textContent = file.name;
      chip.ariaLabel = `Remove ${file.name}`;
      chip.addEventListener("click", () => {
        keep(files.filter((other) => other !== file));
        document.getElementById("message").focus();
      });
      return chip;
    }));
    picker().files = transfer.files;
    save(list);
  };

  document.addEventListener("DOMContentLoaded", () => {
    if (!picker()) return;
    const saved = JSON.parse(sessionStorage.getItem(storageKey)) ?? [];
    const bytes = (data) => Uint8Array.from(atob(data.split(",")[1] ?? ""), (char) => char.charCodeAt(0));
    keep(saved.filter(({ data }) => data).map(({ name, data }) => new File([bytes(data)], name)));
    const gone = saved.filter(({ data }) => !data).map(({ name }) => `${name} could not be kept while you were away. Attach it again.`);
    document.getElementById("composer-error").textContent = gone.join("\n");
  });

  for (const name of ["change", "cancel"]) {
    document.addEventListener(name, ({ target }) => {
      if (target === picker()) keep([...new Set([...files, ...target.files])]);
    }, true);
  }
  document.addEventListener("paste", (event) => {
    // A spreadsheet's cells come as text and as a picture of it.
    if (event.target.id !== "message" || !event.clipboardData.files.length || event.clipboardData.getData("text/plain")) return;
    event.preventDefault();
    keep([...files, ...event.clipboardData.files]);
  });
  const takesDrop = (event) => picker()?.checkVisibility() && event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (takesDrop(event)) event.preventDefault();
  });
  document.addEventListener("drop", (event) => {
    if (!takesDrop(event)) return;
    event.preventDefault();
    keep([...files, ...event.dataTransfer.files]);
  });
  document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
    if (!ctx.response.raw.ok || ctx.sourceElement.id !== "composer") return;
    const sent = ctx.request.body.getAll("attachments");
    keep(files.filter((file) => !sent.includes(file)));
  });
})();
