// Sends one file at a time, and shows the server's answers. They are kept in the tab's history, and nowhere else.
addEventListener("DOMContentLoaded", () => {
  const [form, results, error, progress, seconds] = ["check", "results", "error", "progress", "seconds"].map((id) => document.getElementById(id));
  const [picker, button, status] = ["[type=file]", ".primary", "[role=status]"].map((selector) => form.querySelector(selector));
  // Firefox refuses 16 MiB of text in a history entry, but takes a blob. Chromium drops a blob when it reloads.
  const LONGEST_TEXT = 7e6;
  const remembered = new Map(), waiting = [];
  const newKey = () => Math.random().toString(36).slice(2);
  let shown;

  function unanswered(file, reason) {
    const answer = form.querySelector("template").content.cloneNode(true);
    for (const name of answer.querySelectorAll(".name")) name.textContent = file.name;
    answer.querySelector(".reason").prepend(reason, " ");
    answer.querySelector("a").href = `#${answer.querySelector(".file").id = `file-${newKey()}`}`;
    return answer;
  }

  async function ask(file, place) {
    const { megabytes } = form.dataset;
    if (file.size > megabytes * 1e6) return unanswered(file, `The upload is larger than ${megabytes} MB.`);
    const body = new FormData(form);
    body.set("file", file);
    status.textContent = `Checking ${file.name}${place}`;
    for (;;) {
      const response = await fetch(form.action, { method: "POST", body, cache: "no-store" });
      if (response.status !== 503) {
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        const reason = page.getElementById("error")?.textContent || `The server answered with status ${response.status}.`;
        return page.querySelector("#results:has(.file)") ?? unanswered(file, reason);
      }
      status.textContent = `The server is busy. ${file.name} is waiting for its turn`;
      await new Promise((resume) => setTimeout(resume, 1000 * (Number(response.headers.get("Retry-After")) || 2)));
    }
  }

  async function check(files) {
    waiting.push(...files);
    if (!progress.hidden || !waiting.length) return;
    [button.disabled, progress.hidden, error.textContent, seconds.textContent] = [true, false, "", ""];
    const started = Date.now();
    const clock = setInterval(() => (seconds.textContent = `${Math.round((Date.now() - started) / 1000)} s`), 1000);
    const all = document.createElement("div");
    for (const [index, file] of waiting.entries()) {  // also those dropped meanwhile
      const answer = await ask(file, waiting.length > 1 ? ` (${index + 1} of ${waiting.length})` : "")
        .catch(() => unanswered(file, "It could not be sent. Check that it is a file and that the server is running."));
      all.append(...(index ? [] : [answer.querySelector(".overview")]), answer.querySelector(".file"));
      if (index) all.firstChild.append(answer.querySelector(".overview li"));
    }
    clearInterval(clock);
    [waiting.length, button.disabled, progress.hidden] = [0, false, true];
    const [key, html] = [newKey(), all.innerHTML];
    remembered.set(key, html);
    history.pushState({ key, html: html.length <= LONGEST_TEXT ? html : new Blob([html]) }, "", location.pathname);
    await show(history.state);
    results.querySelector("h2").focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  async function show(state) {
    if (state?.key === shown) return;
    shown = state?.key;
    const kept = remembered.get(shown) ?? state?.html;
    const html = kept instanceof Blob ? await kept.text().catch(() => "") : kept;
    if (state?.key !== shown) return;  // the user has moved on
    results.innerHTML = html ?? "";
    error.textContent = state && !html ? "The browser has not kept that result. Check the file again." : "";
    Viewer.watch();
  }

  function save() {
    const copy = document.documentElement.cloneNode(true);
    for (const part of copy.querySelectorAll("form, .actions")) part.remove();
    for (const page of copy.querySelectorAll(".page")) page.style.removeProperty("--shading");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(["<!doctype html>\n", copy.outerHTML], { type: "text/html" }));
    link.download = `${results.querySelector(".name").textContent.replace(/\.\w+$/, "")}-check.html`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (progress.hidden) check(picker.files);
  });
  // The detector that gives the verdict is shown anyway.
  const spareLead = () => form.querySelectorAll("[type=checkbox]").forEach((box) => (box.disabled = box.value === form.querySelector("select").value));
  for (const type of ["change", "pageshow"]) addEventListener(type, spareLead);
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) check(picker.files = event.dataTransfer.files);
  });
  // A jump within the page must add no history entry, as that would hold no result.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    event.preventDefault();
    const target = document.getElementById(link.hash.slice(1));
    target.scrollIntoView();
    target.querySelector("h2[tabindex], input").focus({ preventScroll: true });
  });
  addEventListener("popstate", () => show(history.state));
  document.getElementById("save").addEventListener("click", save);
  document.getElementById("print").addEventListener("click", () => print());
  show(history.state);
});
