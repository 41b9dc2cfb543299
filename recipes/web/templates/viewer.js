for (const page of document.querySelectorAll(".page")) {
  const viewers = [...page.querySelectorAll(".viewer")];

  page.addEventListener("input", ({ target }) => {
    // Zooming keeps the middle of the view in place.
    const [view] = viewers;
    const across = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    const down = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
    page.style.setProperty(`--${target.name}`, target.value);
    view.scrollTo(across * view.scrollWidth - view.clientWidth / 2, down * view.scrollHeight - view.clientHeight / 2);
  });

  for (const viewer of viewers) {
    viewer.addEventListener("scroll", () => {
      for (const other of viewers) if (other !== viewer) other.scrollTo(viewer.scrollLeft, viewer.scrollTop);
    });
  }
}

const picker = document.querySelector("input[type=file]");
if (picker) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (!event.dataTransfer.files.length) return;
    picker.files = event.dataTransfer.files;
    picker.form.requestSubmit();
  });
}
