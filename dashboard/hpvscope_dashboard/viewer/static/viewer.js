// OpenSeadragon draws the tissue. Two canvases above it follow its view: one for the layer, one for cells and outlines.

import { add, checkbox, drawLegend, get } from "./dom.js";
import { loadLayer, Marks } from "./overlays.js";
import { drawPatches, signed } from "./patches.js";

const MARKS_UM_PER_PX = 2; // coarser than this, cells would cover one another
const MARK_TITLES = { cells: "Cells", clusters: "Clusters" };

const load = (tag, properties) =>
  new Promise((onload, onerror) => add(document.head, tag, "", { ...properties, onload, onerror }));
const loaded = Promise.all([
  load("script", { src: "/viewer/static/openseadragon/openseadragon.min.js" }),
  load("link", { rel: "stylesheet", href: "/viewer/static/viewer.css" }),
]);

export async function create(parent) {
  await loaded;
  return new SlideViewer(parent);
}

class SlideViewer {
  constructor(parent) {
    this.root = add(parent, "div", "slide-viewer");
    this.root.viewer = this;
    const main = add(this.root, "div", "sv-main");
    this.#buildToolbar(add(main, "div", "sv-toolbar"));
    this.stage = add(main, "div", "sv-stage");
    this.legends = add(main, "div", "sv-legends");
    this.patches = add(this.root, "aside", "sv-patches");
  }

  #buildToolbar(bar) {
    this.layerButtons = add(bar, "div", "sv-layers", { role: "group", ariaLabel: "Layer" });
    const opacity = add(bar, "label", "sv-opacity", { textContent: "Opacity" });
    this.opacity = add(opacity, "input", "", { type: "range", min: 0, max: 1, step: 0.05 });
    this.opacity.oninput = () => (this.layerCanvas.style.opacity = this.opacity.value);
    this.toggles = {};
    for (const [kind, title] of Object.entries(MARK_TITLES)) this.toggles[kind] = checkbox(bar, title, () => this.#refresh());
  }

  #buildStage({ compact, opacity }) {
    this.osd = OpenSeadragon({
      element: add(this.stage, "div", "sv-tissue"),
      drawer: "canvas", // the HTML canvas works on every hospital computer; WebGL does not
      showNavigationControl: false,
      showNavigator: !compact,
      navigatorPosition: "BOTTOM_RIGHT",
      navigatorSizeRatio: 0.16,
      navigatorBackground: "#fff",
      navigatorBorderColor: "#d9e0e6",
      navigatorDisplayRegionColor: "#0b6580",
      animationTime: 0.4,
      zoomPerScroll: 1.4,
      maxZoomPixelRatio: 4 * devicePixelRatio,
      minZoomImageRatio: 0.8,
      visibilityRatio: 0.3,
      maxTilesPerFrame: 4,
      imageLoaderLimit: 4,
      timeout: 120_000,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    });
    this.layerCanvas = add(this.osd.canvas, "canvas", "sv-overlay sv-layer");
    this.marksCanvas = add(this.osd.canvas, "canvas", "sv-overlay sv-marks");
    this.layerCanvas.style.opacity = this.opacity.value = opacity;
    this.scaleBar = add(this.stage, "div", "sv-scale-bar");
    this.message = add(this.stage, "div", "sv-message", { role: "status" });
    const tools = add(this.stage, "div", "sv-tools");
    const zoom = (factor) => () => this.osd.viewport.zoomBy(factor).applyConstraints();
    const fullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : this.root.requestFullscreen());
    for (const [textContent, title, onclick] of [
      ["+", "Zoom in", zoom(2)],
      ["−", "Zoom out", zoom(0.5)],
      ["Fit", "Show the whole slide", () => this.goTo(null)],
      ["⤢", "Full screen", fullScreen],
    ]) {
      add(tools, "button", "", { textContent, title, ariaLabel: title, onclick });
    }
    this.osd.addHandler("update-viewport", () => this.#draw());
    // The page is still settling when a slide opens, so the slide stays fitted until the user moves it.
    this.osd.addHandler("after-resize", () => queueMicrotask(() => this.untouched && this.#fit(true)));
    for (const type of ["pointerdown", "wheel", "keydown"]) {
      this.stage.addEventListener(type, () => (this.untouched = false), { capture: true, passive: true });
    }
    this.osd.addHandler("open", () => this.#opened());
    this.osd.addHandler("tile-load-failed", ({ tile }) => get(tile.getUrl()).catch(({ message }) => this.#fail(message)));
    // The overlays can neither turn nor flip.
    this.osd.addHandler("canvas-key", (event) => {
      event.preventDefaultAction = compact || ["r", "f"].includes(event.originalEvent.key.toLowerCase());
    });
    this.stage.onpointermove = (event) => this.#hover(event);
    this.stage.onpointerleave = () => this.#say((this.score = undefined));
  }

  // Called on every rerun of the page, so it changes only what the page has changed.
  show(slide) {
    const before = this.slide;
    this.slide = slide;
    this.root.style.height = slide.height;
    if (!before) this.#buildStage(slide);
    const moved = slide.place && slide.place.request !== before?.place?.request;
    if (moved || slide.layer !== before?.layer) this.layerName = slide.layer;
    if (slide.url !== before?.url) this.#open();
    if (slide.url !== before?.url || !slide.extremes !== !before.extremes) {
      drawPatches(this.patches, slide, (patch) => this.goTo(patch));
    }
    if (moved) this.goTo(slide.place);
    this.#refresh();
  }

  #open() {
    const { url, widthPx, heightPx, tilePx, halvings } = this.slide;
    const redraw = () => (this.frame ??= requestAnimationFrame(() => this.#draw()));
    const marks = (kind) => new Marks(this.slide, kind, redraw, (message) => this.#fail(message));
    Object.assign(this, { isOpen: false, untouched: true, place: null, problem: "", layers: new Map() });
    this.marks = { cells: marks("cells"), clusters: marks("clusters") };
    const maxLevel = Math.ceil(Math.log2(Math.max(widthPx, heightPx)));
    const getTileUrl = (level, column, row) => `${url}/tiles/${maxLevel - level}/${column}/${row}`;
    this.osd.open({ width: widthPx, height: heightPx, tileSize: tilePx, minLevel: maxLevel - halvings, maxLevel, getTileUrl });
  }

  #opened() {
    this.isOpen = true;
    this.osd.world.getItemAt(0).addHandler("fully-loaded-change", () => this.#say());
    this.#fit(true);
  }

  // No place means the whole slide.
  goTo(place) {
    Object.assign(this, { place, untouched: true });
    this.#fit(false);
  }

  #fit(immediately) {
    if (!this.isOpen || !this.osd) return;
    const { viewport } = this.osd;
    if (!this.place) return viewport.goHome(immediately);
    const { x_px: x, y_px: y, size_px: size } = this.place;
    viewport.fitBounds(viewport.imageToViewportRectangle(x - size / 4, y - size / 4, 1.5 * size, 1.5 * size), immediately);
    this.#draw();
  }

  // A layer that this slide lacks gives way to the tissue alone, and comes back with the next slide that has it.
  get layer() {
    return this.slide.layers.find(({ name }) => name === this.layerName);
  }

  #shownMarks() {
    return Object.keys(MARK_TITLES).filter((kind) => this.slide.marks[kind] && this.toggles[kind].checked);
  }

  #refresh() {
    const { slide, layer, layers } = this;
    const choices = [{ name: null, title: "Tissue" }, ...slide.layers];
    if (this.listed !== slide.url) {
      this.listed = slide.url;
      this.layerButtons.replaceChildren();
      for (const { name, title } of choices) {
        add(this.layerButtons, "button", "", { textContent: title }).onclick = () => this.#refresh((this.layerName = name));
      }
    }
    choices.forEach(({ name }, index) => (this.layerButtons.children[index].ariaPressed = name === (layer?.name ?? null)));
    this.opacity.disabled = !layer;
    for (const [kind, toggle] of Object.entries(this.toggles)) toggle.parentElement.hidden = !slide.marks[kind];
    this.legends.replaceChildren();
    if (layer) drawLegend(this.legends, layer.legend);
    for (const kind of this.#shownMarks()) drawLegend(this.legends, slide.marks[kind]);
    if (!this.legends.childElementCount) add(this.legends, "span", "sv-hint", { textContent: "Drag to move. Scroll or double-click to zoom." });
    if (layer && !layers.has(layer.name)) {
      layers.set(layer.name, null);
      loadLayer(slide, layer.name).then(
        (drawable) => this.#draw(layers.set(layer.name, drawable)),
        ({ message }) => layers.delete(layer.name) && layers === this.layers && this.#fail(message),
      );
    }
    this.#draw();
  }

  // In canvas pixels, of which there are `density` to a CSS pixel.
  get view() {
    const { viewport } = this.osd;
    const density = devicePixelRatio;
    const size = viewport.getContainerSize();
    const bounds = viewport.getBoundsNoRotate(true);
    const perSlideWidth = (density * size.x) / bounds.width;
    const scale = perSlideWidth / this.slide.widthPx;
    return {
      x: -bounds.x * perSlideWidth,
      y: -bounds.y * perSlideWidth,
      width: Math.round(size.x * density),
      height: Math.round(size.y * density),
      umPerPx: this.slide.mpp && (this.slide.mpp * density) / scale,
      scale,
      density,
    };
  }

  #draw() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    if (!this.osd) return;
    const { view } = this;
    const [layerContext, marksContext] = [this.layerCanvas, this.marksCanvas].map((canvas) => cleared(canvas, view));
    if (this.isOpen) {
      this.layers.get(this.layer?.name)?.draw(layerContext, view);
      if (view.umPerPx <= MARKS_UM_PER_PX) for (const kind of this.#shownMarks()) this.marks[kind].draw(marksContext, view);
      if (this.place) outlinePlace(marksContext, this.place, view);
      drawScaleBar(this.scaleBar, view.umPerPx);
    }
    this.#say();
  }

  #hover({ clientX, clientY }) {
    const { x, y, scale, density } = this.view;
    const corner = this.layerCanvas.getBoundingClientRect();
    const point = [((clientX - corner.left) * density - x) / scale, ((clientY - corner.top) * density - y) / scale];
    this.score = this.layers.get(this.layer?.name)?.scoreAt?.(...point);
    this.#say();
  }

  #fail(message) {
    this.problem = `Part of this slide could not be shown. ${message}`;
    this.#say();
  }

  #say() {
    if (!this.osd) return;
    const waitingForLayer = this.layers.get(this.layer?.name) === null;
    const tooFar = this.isOpen && this.#shownMarks().length && this.view.umPerPx > MARKS_UM_PER_PX;
    const text =
      this.problem ||
      (waitingForLayer && "Loading the layer…") ||
      (tooFar && `Zoom in to see ${this.#shownMarks().join(" and ")}`) ||
      (this.score !== undefined && `Patch score ${signed(this.score)}`) ||
      "";
    if (text !== this.message.textContent) this.message.textContent = text;
    const waitingForMarks = Object.values(this.marks).some(({ pending }) => pending.size);
    const tissueReady = this.isOpen && this.osd.world.getItemAt(0)?.getFullyLoaded();
    this.root.ariaBusy = !tissueReady || waitingForLayer || waitingForMarks;
  }

  destroy() {
    this.osd?.destroy();
    this.osd = null;
    this.root.remove();
  }
}

function cleared(canvas, { width, height }) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, width, height);
  return context;
}

function outlinePlace(context, { x_px, y_px, size_px }, { x, y, scale, density }) {
  const gap = 4 * density; // outside the square, to hide none of it
  const side = size_px * scale + 2 * gap;
  for (const [color, width] of [["#fff", 5], ["#1c2833", 2]]) {
    Object.assign(context, { strokeStyle: color, lineWidth: width * density });
    context.strokeRect(x + x_px * scale - gap, y + y_px * scale - gap, side, side);
  }
}

function drawScaleBar(bar, umPerPx) {
  bar.classList.toggle("sv-unknown", !umPerPx);
  if (!umPerPx) return Object.assign(bar, { textContent: "Scale unknown" }).style.removeProperty("width");
  const room = 150 * umPerPx;
  const decade = 10 ** Math.floor(Math.log10(room));
  const um = decade * [5, 2, 1].find((factor) => factor * decade <= room);
  bar.style.width = `${um / umPerPx}px`;
  bar.textContent = um >= 1000 ? `${um / 1000} mm` : `${um} µm`;
}
