// The highest and lowest patches beside the viewer, each a click from its place.

import { add, checkbox, get } from "./dom.js";

export const signed = (score) => `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(2)}`;

export function drawPatches(panel, slide, goTo) {
  panel.replaceChildren();
  panel.hidden = !slide.extremes;
  if (panel.hidden) return;
  const columns = add(panel, "div", "sv-columns");
  const overlays = [];
  for (const [title, patches] of Object.entries(slide.extremes)) {
    const column = add(columns, "div");
    add(column, "b", "", { textContent: `${title} scores` });
    for (const patch of patches) {
      const url = `${slide.url}/patches/${patch.rank}`;
      const button = add(column, "button", "sv-patch", { title: "Go to this patch", onclick: () => goTo(patch) });
      add(button, "img", "", { src: url, alt: `${title} scoring patch` });
      overlays.push({ url: `${url}/gradcam`, canvas: add(button, "canvas", "sv-gradcam") });
      add(button, "span", "", { textContent: signed(patch.logit) });
    }
  }
  const toggle = checkbox(panel, "What drove the score (Grad-CAM)", explain);
  const note = add(panel, "small");
  toggle.checked = panel.classList.contains("sv-explained");
  explain();

  async function explain() {
    panel.classList.toggle("sv-explained", toggle.checked);
    note.textContent = toggle.checked ? "Working it out…" : "";
    try {
      // One at a time: the browser has few connections, and the tissue needs them.
      for (const overlay of overlays) {
        if (!toggle.checked || !toggle.isConnected) return;
        await (overlay.drawn ??= paint(overlay));
      }
      if (toggle.checked) note.textContent = "Red raised the score and blue lowered it. A coarse guide only.";
    } catch (error) {
      note.textContent = error.message;
    }
  }
}

async function paint({ url, canvas }) {
  const bitmap = await createImageBitmap(await (await get(url)).blob());
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
}
