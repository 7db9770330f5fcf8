// Users' text only ever goes through textContent.

export function add(parent, tag, className = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }, properties));
}

export function checkbox(parent, label, onchange) {
  const holder = add(parent, "label", "sv-check");
  const input = add(holder, "input", "", { type: "checkbox", onchange });
  holder.append(label);
  return input;
}

export function drawLegend(parent, { title, colors, labels, continuous }) {
  const legend = add(parent, "div", "sv-legend");
  add(legend, "b", "", { textContent: title });
  if (continuous) {
    const scale = add(legend, "div", "sv-scale");
    add(scale, "div", "sv-ramp").style.background = `linear-gradient(to right, ${colors.join()})`;
    const ticks = add(scale, "div", "sv-ticks");
    labels.forEach((textContent, index) => {
      const share = (100 * index) / (labels.length - 1);
      const shift = share === 0 || share === 100 ? share : 50;
      Object.assign(add(ticks, "span", "", { textContent }).style, { left: `${share}%`, translate: `-${shift}%` });
    });
    return;
  }
  labels.forEach((label, index) => {
    const item = add(legend, "span", "sv-key");
    add(item, "i").style.background = colors[index];
    item.append(label);
  });
}

export async function get(url, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error(response.status === 404 ? await response.text() : "The server could not send it.");
  return response;
}
