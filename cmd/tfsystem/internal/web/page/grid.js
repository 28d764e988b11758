// Draws hosts by resources on a canvas the size of the window onto them, so the cost does not grow with the fleet.

import { cellsOf } from "./table.js";
import { states, thingName, visible } from "./text.js";

const rowHeight = 22;
const cellHeight = 16;
const margin = 16;
const headHeight = 132;
// Headings lean to the right, over this much beyond the last column.
const overhang = 140;
const lean = -Math.PI / 4;
const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const stateOf = Object.fromEntries(states.map((state) => [state[0], state]));
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Grid {
  things = [];
  rows = [];
  // The column of a whole host is -1.
  selected = { row: -1, column: -1 };

  constructor(scroller, onSelect) {
    this.scroller = scroller;
    this.onSelect = onSelect;
    this.canvas = scroller.querySelector("canvas");
    this.pen = this.canvas.getContext("2d");

    const redraw = () => this.redraw();
    new ResizeObserver(redraw).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    scroller.addEventListener("scroll", redraw);
    scroller.addEventListener("keydown", (event) => this.move(event));
    this.canvas.addEventListener("click", (event) => this.select(this.cellAt(event)));
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.cellAt(event)));
    this.canvas.addEventListener("mouseleave", () => this.hover());
  }

  show(things, rows, { host, kind, key }) {
    this.things = things;
    this.rows = rows;
    this.selected = {
      row: rows.findIndex((row) => row.host === host),
      column: things.findIndex((thing) => thing.kind === kind && thing.key === key),
    };
    this.longestName = rows.reduce((longest, row) => Math.max(longest, row.host.length), 0);
    this.redraw();
  }

  get nameWidth() {
    return clamp(this.longestName * 7.2 + 2 * margin, 96, this.scroller.clientWidth / 3);
  }

  get columnWidth() {
    return Math.floor(clamp((this.scroller.clientWidth - this.nameWidth - overhang) / this.things.length, 20, 36));
  }

  cellAt({ offsetX: x, offsetY: y }) {
    const row = Math.floor((y - headHeight + this.scroller.scrollTop) / rowHeight);
    const column = Math.floor((x - this.nameWidth + this.scroller.scrollLeft) / this.columnWidth);
    if (y < headHeight || row >= this.rows.length) return undefined;
    return { row, column: x >= this.nameWidth && column < this.things.length ? column : -1 };
  }

  select(cell) {
    if (cell) this.onSelect({ host: this.rows[cell.row].host, ...this.things[cell.column] });
  }

  move(event) {
    const step = moves[event.key];
    if (!step || this.rows.length === 0) return;
    event.preventDefault();
    this.select({
      row: clamp(this.selected.row + step[0], 0, this.rows.length - 1),
      column: clamp(this.selected.column + step[1], -1, this.things.length - 1),
    });
  }

  hover(cell) {
    this.hovered = cell;
    const row = this.rows[cell?.row];
    const thing = this.things[cell?.column];
    const letter = row && thing && [...cellsOf(row)].find(([column]) => column === cell.column)?.[1];
    this.canvas.title = visible([row?.host, thing ? thingName(thing) : row?.failure, stateOf[letter]].filter(Boolean).join("\n"));
    this.canvas.style.cursor = cell ? "pointer" : "";
    this.redraw();
  }

  // reveal scrolls as little as it takes to show the selection.
  reveal() {
    const { scroller, selected, columnWidth } = this;
    if (selected.row < 0) return;
    const [top, left] = [selected.row * rowHeight, Math.max(0, selected.column) * columnWidth];
    scroller.scrollTop = clamp(scroller.scrollTop, top + rowHeight + headHeight - scroller.clientHeight, top);
    scroller.scrollLeft = clamp(scroller.scrollLeft, left + columnWidth + this.nameWidth - scroller.clientWidth, left);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      if (this.scroller.clientWidth > 0) this.draw();
    });
  }

  draw() {
    const { scroller, canvas, pen } = this;
    const extent = canvas.parentElement.style;
    extent.width = `${this.nameWidth + this.things.length * this.columnWidth + overhang}px`;
    extent.height = `${headHeight + this.rows.length * rowHeight + margin / 2}px`;

    const { clientWidth: width, clientHeight: height, scrollTop, scrollLeft } = scroller;
    const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    const style = getComputedStyle(scroller);
    this.colors = Object.fromEntries([...states, "card", "text", "faint", "line", "hover"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const { nameWidth, columnWidth } = this;
    const view = {
      width, nameWidth, columnWidth,
      left: nameWidth - scrollLeft,
      firstColumn: Math.ceil(scrollLeft / columnWidth),
      lastColumn: Math.min(this.things.length - 1, Math.floor((scrollLeft + width - nameWidth) / columnWidth)),
    };
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = `12px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.box("card", 0, 0, width, height);

    const end = Math.min(this.rows.length, Math.ceil((scrollTop + height - headHeight) / rowHeight));
    for (let row = Math.max(0, Math.floor(scrollTop / rowHeight)); row < end; row++) {
      this.drawRow(row, headHeight + row * rowHeight - scrollTop + 4, view);
    }
    if (this.rows.length === 0) this.text("faint", "No host matches.", margin, headHeight + rowHeight, width);
    this.drawHead(view);
  }

  drawRow(index, top, { width, nameWidth, columnWidth, left, firstColumn, lastColumn }) {
    const { pen, selected } = this;
    const row = this.rows[index];
    const middle = top + rowHeight / 2;
    if (index === selected.row || index === this.hovered?.row) this.box("hover", 0, top, width, rowHeight);
    this.text(row.failed ? "failed" : "text", row.host, margin, middle, nameWidth - margin - 6);

    const shape = (column, grown = 0) => {
      pen.beginPath();
      pen.roundRect(left + column * columnWidth + 2 - grown, middle - cellHeight / 2 - grown, columnWidth - 4 + 2 * grown, cellHeight + 2 * grown, 3 + grown);
    };
    for (const [column, letter] of cellsOf(row)) {
      if (column > lastColumn) break;
      if (column < firstColumn) continue;
      pen.fillStyle = pen.strokeStyle = this.colors[stateOf[letter]];
      shape(column, letter === "q" ? -0.5 : 0);
      letter === "q" ? pen.stroke() : pen.fill();
      if (letter === "f") this.cross(left + (column + 0.5) * columnWidth, middle);
    }
    if (index === selected.row && selected.column >= firstColumn) {
      pen.strokeStyle = this.colors.text;
      shape(selected.column, 1.5);
      pen.stroke();
    }
    const after = left + this.things.length * columnWidth + 10;
    if (row.failure && after < width) this.text("faint", row.failure, after, middle, width - after - margin / 2);
  }

  drawHead({ width, columnWidth, left, firstColumn, lastColumn }) {
    const { pen } = this;
    this.box("card", 0, 0, width, headHeight);
    this.box("line", 0, headHeight - 1, width, 1);
    for (let column = firstColumn; column <= lastColumn; column++) {
      const marked = column === this.hovered?.column || (column === this.selected.column && this.selected.row >= 0);
      pen.save();
      pen.translate(left + (column + 0.5) * columnWidth - 2, headHeight - 10);
      pen.rotate(lean);
      this.text(marked ? "text" : "faint", thingName(this.things[column]), 0, 0, (headHeight - 20) * Math.SQRT2, true);
      pen.restore();
    }
  }

  // A failure has a shape as well as a colour.
  cross(x, y) {
    const { pen } = this;
    pen.beginPath();
    for (const arm of [-3.5, 3.5]) {
      pen.moveTo(x - 3.5, y - arm);
      pen.lineTo(x + 3.5, y + arm);
    }
    pen.strokeStyle = this.colors.card;
    pen.lineWidth = 1.75;
    pen.stroke();
    pen.lineWidth = 1;
  }

  box(color, ...bounds) {
    this.pen.fillStyle = this.colors[color];
    this.pen.fillRect(...bounds);
  }

  // text shortens what has no room: at its end, or with keepEnd in its middle.
  text(color, whole, x, y, room, keepEnd) {
    const { pen } = this;
    const text = visible(whole);
    let shown = text;
    for (let keep = text.length, width; keep > 0 && (width = pen.measureText(shown).width) > room; ) {
      keep = Math.min(keep - 1, Math.floor((keep * room) / width));
      const tail = keepEnd ? Math.floor(keep * 0.65) : 0;
      shown = text.slice(0, Math.max(0, keep - tail)) + "…" + text.slice(text.length - tail);
    }
    pen.fillStyle = this.colors[color];
    pen.fillText(shown, x, y);
  }
}
