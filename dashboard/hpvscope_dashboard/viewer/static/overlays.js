// What is drawn over the tissue. A `view` maps slide pixels to canvas pixels: canvas = slide * scale + (x, y).

import { get } from "./dom.js";

const KEPT_BLOCKS = 600;

export async function loadLayer(slide, name) {
  const response = await get(`${slide.url}/layers/${name}`);
  if (name === "hpv") return squares(await response.json());
  return raster(await createImageBitmap(await response.blob()), slide.rasterPx);
}

function raster(bitmap, pixelPx) {
  return {
    draw(context, { x, y, scale, width, height }) {
      // Only the part in view: browsers lose precision on a picture magnified far past the canvas.
      const step = pixelPx * scale;
      const left = Math.max(0, Math.floor(-x / step) - 1);
      const top = Math.max(0, Math.floor(-y / step) - 1);
      const across = Math.min(bitmap.width, Math.ceil((width - x) / step) + 1) - left;
      const down = Math.min(bitmap.height, Math.ceil((height - y) / step) + 1) - top;
      if (across <= 0 || down <= 0) return;
      context.drawImage(bitmap, left, top, across, down, x + left * step, y + top * step, across * step, down * step);
    },
  };
}

function squares(patches) {
  return {
    draw(context, { x, y, scale, width, height }) {
      for (const [px, py, size, , color] of patches) {
        // Whole pixels, or a seam would show between neighbors.
        const left = Math.round(x + px * scale);
        const top = Math.round(y + py * scale);
        const right = Math.round(x + (px + size) * scale);
        const bottom = Math.round(y + (py + size) * scale);
        if (right < 0 || bottom < 0 || left > width || top > height) continue;
        context.fillStyle = color;
        context.fillRect(left, top, right - left, bottom - top);
      }
    },
    scoreAt: (x, y) => patches.find(([px, py, size]) => x >= px && y >= py && x < px + size && y < py + size)?.[3],
  };
}

// Cells or cluster outlines, fetched a block at a time as the view reaches them.
export class Marks {
  constructor(slide, kind, onLoad, onProblem) {
    Object.assign(this, { slide, kind, onLoad, onProblem, blocks: new Map(), pending: new Map() });
  }

  draw(context, view) {
    const blocks = this.#blocksIn(view);
    const trace = this.kind === "cells" ? traceCells : traceOutlines;
    context.lineWidth = view.density * (this.kind === "cells" ? 1.5 : 2);
    context.lineJoin = "round";
    // Lymphocytes come first in the legend, and are drawn last.
    [...this.slide.marks[this.kind].colors.entries()].reverse().forEach(([index, color]) => {
      context.fillStyle = context.strokeStyle = color;
      for (const block of blocks) trace(context, block[index], view);
    });
  }

  #blocksIn({ x, y, scale, width, height }) {
    const { blockPx, widthPx, heightPx } = this.slide;
    const reach = this.kind === "clusters" ? 1 : 0;
    const first = (offset) => Math.max(0, Math.floor(-offset / scale / blockPx) - reach);
    const last = (offset, extent, limit) => Math.floor(Math.min((extent - offset) / scale, limit - 1) / blockPx);
    const wanted = new Set();
    for (let row = first(y); row <= last(y, height, heightPx); row++) {
      for (let column = first(x); column <= last(x, width, widthPx); column++) wanted.add(`${column}/${row}`);
    }
    for (const [key, request] of this.pending) if (!wanted.has(key)) request.abort();
    for (const key of this.blocks.keys()) if (this.blocks.size > KEPT_BLOCKS && !wanted.has(key)) this.blocks.delete(key);
    for (const key of wanted) if (!this.blocks.has(key) && !this.pending.has(key)) this.#fetch(key);
    return [...wanted].map((key) => this.blocks.get(key)).filter(Boolean);
  }

  async #fetch(key) {
    const request = new AbortController();
    this.pending.set(key, request);
    try {
      this.blocks.set(key, await (await get(`${this.slide.url}/${this.kind}/${key}`, request.signal)).json());
    } catch (error) {
      if (!request.signal.aborted) {
        this.blocks.set(key, null);
        this.onProblem(error.message);
      }
    }
    this.pending.delete(key);
    this.onLoad();
  }
}

// Dots while nuclei are small on screen, then rings that leave each nucleus to be seen.
function traceCells(context, cells, { x, y, scale, width, height, density, umPerPx }) {
  const rings = umPerPx < 0.45;
  const dot = density * (umPerPx < 1 ? 4 : 3);
  for (let index = 0; index < cells.length; index += 3) {
    const cx = x + cells[index] * scale;
    const cy = y + cells[index + 1] * scale;
    const radius = cells[index + 2] * scale + density;
    if (cx < -radius || cy < -radius || cx > width + radius || cy > height + radius) continue;
    if (rings) {
      context.beginPath();
      context.arc(cx, cy, radius, 0, 2 * Math.PI);
      context.stroke();
    } else {
      context.fillRect(cx - dot / 2, cy - dot / 2, dot, dot);
    }
  }
}

function traceOutlines(context, outlines, { x, y, scale }) {
  for (const outline of outlines) {
    context.beginPath();
    for (let index = 0; index < outline.length; index += 2) {
      context.lineTo(x + outline[index] * scale, y + outline[index + 1] * scale);
    }
    context.stroke();
  }
}
