// A titled figure or table with its notes and save buttons. Users' text only ever goes through textContent.

const CONFIG = { displayModeBar: false, showTips: false, doubleClick: false };

function loadPlotly() {
  window.hpvscopePlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "/vendor/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = reject;
    document.head.append(script);
  });
  return window.hpvscopePlotly;
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function build(parent) {
  const root = add(parent, "figure", { className: "panel" });
  const head = add(root, "header");
  return {
    root,
    title: add(head, "h3"),
    buttons: add(head, "div", { className: "panel-save" }),
    body: add(root, "div", { className: "panel-body" }),
    notes: add(root, "figcaption"),
  };
}

function drawTable(body, { columns, rows, action }, send) {
  const table = document.createElement("table");
  const head = add(add(table, "thead"), "tr");
  for (const name of action ? ["", ...columns] : columns) add(head, "th", { textContent: name, scope: "col" });
  const lines = add(table, "tbody");
  for (const [index, row] of rows.entries()) {
    const line = add(lines, "tr");
    const [first, payload] = action ? [add(line, "td"), action.payloads[index]] : [];
    if (payload) add(first, "button", { textContent: action.label, onclick: () => send("clicked", payload) });
    for (const cell of row) add(line, "td", { textContent: cell });
  }
  body.classList.add("panel-table");
  body.replaceChildren(table);
}

async function drawFigure(panel, data, send) {
  const { body } = panel;
  body.style.height = `${data.spec.layout.height}px`;
  const Plotly = await loadPlotly();
  if (panel.data !== data) return;
  // Plotly writes into what it is given. A width of our own spares it measuring the page.
  const spec = structuredClone(data.spec);
  panel.width ??= body.clientWidth;
  await Plotly.react(body, spec.data, { ...spec.layout, width: panel.width || undefined }, CONFIG);
  body.removeAllListeners("plotly_click");
  body.classList.toggle("panel-clickable", data.clickable);
  if (data.clickable) body.on("plotly_click", ({ points }) => send("clicked", points[0].customdata ?? points[0].data.meta?.clicked));
  if (!panel.observer) {
    panel.observer = new ResizeObserver(([{ contentRect }]) => {
      const width = Math.round(contentRect.width);
      if (width > 0 && Math.abs(width - panel.width) > 1) Plotly.relayout(body, { width: (panel.width = width) });
    });
    panel.observer.observe(body);
  }
}

async function save({ name, format, spec, base64 }) {
  let blob;
  if (spec) {
    const { width, height } = spec.layout;
    const options = { format, width, height, scale: format === "png" ? 3 : 1, imageDataOnly: true };
    const image = await (await loadPlotly()).toImage(structuredClone(spec), options);
    if (format === "svg") blob = new Blob([image]);
    else base64 = image;
  }
  blob ??= new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const panel = (parentElement.hpvscopePanel ??= build(parentElement));
  const { file, ...content } = data;
  panel.send = setTriggerValue;
  if (file && panel.awaited === file.request) {
    panel.awaited = null;
    panel.root.classList.remove("panel-busy");
    if (file.problem) window.alert(file.problem);
    else save(file);
  }

  const signature = JSON.stringify(content);
  if (signature !== panel.signature) {
    Object.assign(panel, { signature, data });
    panel.title.textContent = data.title;
    panel.notes.textContent = data.notes;
    panel.root.setAttribute("aria-label", data.title);
    if (!panel.buttons.childElementCount) {
      for (const format of data.formats) {
        const label = format.toUpperCase();
        add(panel.buttons, "button", { textContent: label, title: `Save as ${label}` }).onclick = () => {
          panel.awaited = Date.now();
          panel.root.classList.add("panel-busy");
          panel.send("wanted", { format, request: panel.awaited });
        };
      }
    }
    const send = (...event) => panel.send(...event);
    const drawn = data.spec ? drawFigure(panel, data, send) : drawTable(panel.body, data.table, send);
    Promise.resolve(drawn).then(() => (panel.root.dataset.drawn = Number(panel.root.dataset.drawn ?? 0) + 1));
  }

  return () => {
    panel.observer?.disconnect();
    if (panel.observer) window.Plotly.purge(panel.body);
    panel.root.remove();
    delete parentElement.hpvscopePanel;
  };
}
