// Zooming and panning. A page has one position, which all its frames show, so they cannot drift apart.
class Viewer {
  static #all = new WeakMap();
  static #resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => Viewer.of(target).draw()));
  static #CLOSEST = 16;  // screen pixels for one of the page's

  static of(element) {
    const page = element.closest?.(".page");
    if (page && !Viewer.#all.has(page)) Viewer.#all.set(page, new Viewer(page));
    return page && Viewer.#all.get(page);
  }

  static watch() {
    Viewer.#resizes.disconnect();
    for (const page of document.querySelectorAll(".page")) Viewer.#resizes.observe(page.querySelector(".frame"));
  }

  constructor(page) {
    this.page = page;
    this.stages = [...page.querySelectorAll(".frame > svg")];
    this.width = Number(page.dataset.width);
    this.height = Number(page.dataset.height);
    [this.x, this.y, this.zoom] = [this.width / 2, this.height / 2, 1];
  }

  get room() {
    return this.stages[0].getBoundingClientRect();
  }

  // Screen pixels for one of the page's, when all of it shows.
  get fit() {
    return Math.min(this.room.width / this.width, this.room.height / this.height);
  }

  limited(zoom) {
    return Math.max(1, Math.min(zoom, Viewer.#CLOSEST / this.fit));
  }

  draw() {
    const { room, fit } = this;
    if (!fit) return;  // it is hidden
    this.zoom = this.limited(this.zoom);
    const scale = fit * this.zoom;
    const onPage = (middle, seen, side) => (seen >= side ? side / 2 : Math.max(seen / 2, Math.min(middle, side - seen / 2)));
    this.x = onPage(this.x, room.width / scale, this.width);
    this.y = onPage(this.y, room.height / scale, this.height);
    const [width, height] = [this.width / this.zoom, this.height / this.zoom];
    for (const stage of this.stages) stage.setAttribute("viewBox", `${this.x - width / 2} ${this.y - height / 2} ${width} ${height}`);
    this.page.style.setProperty("--unit", 1 / scale);
    this.page.classList.toggle("zoomed", this.zoom > 1);
    this.page.classList.toggle("magnified", scale >= 2);
  }

  // By screen pixels.
  pan(right, down) {
    this.x += right / (this.fit * this.zoom);
    this.y += down / (this.fit * this.zoom);
    this.draw();
  }

  // What lies under the pointer stays there. A factor of 0 shows the whole page.
  magnify(factor, frame, { clientX, clientY } = {}) {
    const zoom = this.limited(this.zoom * factor);
    if (frame) {
      const { left, top, width, height } = frame.getBoundingClientRect();
      const shift = (1 / this.zoom - 1 / zoom) / this.fit;
      this.x += (clientX - left - width / 2) * shift;
      this.y += (clientY - top - height / 2) * shift;
    }
    this.zoom = zoom;
    this.draw();
  }

  // A copy is shown together with its source.
  goTo(mark) {
    const view = mark.closest(".view");
    const boxes = [...view.querySelectorAll(`.frame [data-mark="${mark.dataset.mark}"] > rect`)].map((rect) => rect.getBBox());
    const span = (start, size) => [Math.min(...boxes.map((box) => box[start])), Math.max(...boxes.map((box) => box[start] + box[size]))];
    const [[left, right], [top, bottom]] = [span("x", "width"), span("y", "height")];
    [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
    const scale = Math.min(0.8 * this.room.width / (right - left), 0.8 * this.room.height / (bottom - top), Math.max(4, 2 * this.fit));
    this.zoom = scale / this.fit;
    this.draw();
    for (const one of this.page.querySelectorAll("[data-mark]")) {
      one.classList.toggle("current", view.contains(one) && one.dataset.mark === mark.dataset.mark);
    }
    view.querySelector(".frame").scrollIntoView({ block: "nearest" });
  }
}

{
  const on = (type, selector, handle, options) => addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(Viewer.of(element), element, event);
  }, options);
  const pointers = new Map();
  let held, travelled = 0;

  on("click", "[data-zoom]", (viewer, button) => viewer.magnify(Number(button.dataset.zoom)));
  on("click", "button[data-mark]", (viewer, mark) => viewer.goTo(mark));
  on("click", ".frame [data-mark]", (viewer, mark) => travelled < 5 && viewer.goTo(mark));
  on("dblclick", ".frame", (viewer, frame, event) => event.target.closest("[data-mark]") || viewer.magnify(2, frame, event));
  on("input", ".page [type=range]", (viewer, slider) => viewer.page.style.setProperty("--shading", slider.value));

  // The plain wheel is left to scroll the document. A touchpad's pinch arrives with Ctrl.
  on("wheel", ".frame", (viewer, frame, event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewer.magnify(2 ** Math.max(-0.5, Math.min(-event.deltaY / 60, 0.5)), frame, event);
  }, { passive: false });

  on("keydown", ".frame", (viewer, frame, event) => {
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    const step = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (factor !== undefined) viewer.magnify(factor);
    else if (step && viewer.zoom > 1) viewer.pan(...step);
    else return;
    event.preventDefault();
  });

  on("pointerdown", ".frame", (viewer, frame, event) => {
    if (event.button) return;
    pointers.set(event.pointerId, event);
    [held, travelled] = [frame, 0];
  });
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    const other = [...pointers.values()].find((one) => one !== event);
    travelled += apart(last, event);
    if (other) Viewer.of(held).magnify(apart(event, other) / (apart(last, other) || 1), held, other);
    else Viewer.of(held).pan(last.clientX - event.clientX, last.clientY - event.clientY);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pointers.delete(event.pointerId));

  addEventListener("beforeprint", () => document.querySelectorAll(".page.zoomed").forEach((page) => Viewer.of(page).magnify(0)));
  Viewer.watch();
}
