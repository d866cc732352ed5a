// The composer's attachments: chosen, pasted or dropped, and each removable.
(() => {
  const picker = () => document.getElementById("attachments");
  let files = [];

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
  };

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
