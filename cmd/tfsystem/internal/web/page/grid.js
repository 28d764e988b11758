// Draws hosts by resources on a canvas the size of the window onto them, so the cost does not grow with the fleet.

import { remarkOf } from "./table.js";
import { fill, make, standings, states, visible } from "./text.js";

const rowHeight = 22;
const cellHeight = 16;
const margin = 16;
// A mark of its standing comes before a host's name.
const markWidth = 14;
const fullHead = 132;
// Headings lean to the right, over this much beyond the last column.
const overhang = 140;
const lean = -Math.PI / 4;
const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const stateOf = { ...Object.fromEntries(states.map((state) => [state[0], state])), x: "removed" };
const colorNames = [...states, "removed", "unreached", "card", "text", "faint", "line", "hover"];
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
    new ResizeObserver(() => {
      this.reveal();
      this.redraw();
    }).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    scroller.addEventListener("scroll", redraw);
    scroller.addEventListener("keydown", (event) => this.move(event));
    this.canvas.addEventListener("click", (event) => this.select(this.cellAt(event)));
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.cellAt(event)));
    this.canvas.addEventListener("mouseleave", () => this.hover());
  }

  show(table, rows, host, thingID) {
    this.table = table;
    this.things = table.things;
    this.rows = rows;
    this.selected = {
      row: rows.findIndex((row) => row.host === host),
      column: table.things.findIndex((thing) => thing.id === thingID),
    };
    this.longestName = rows.reduce((longest, row) => Math.max(longest, row.host.length), 0);
    this.redraw();
  }

  get nameWidth() {
    return clamp(this.longestName * 7.2 + 2 * margin + markWidth, 96, this.scroller.clientWidth / 2.5);
  }

  // Headings give way to rows in a low window.
  get headHeight() {
    return this.things.length === 0 ? 8 : clamp(Math.floor(this.scroller.clientHeight * 0.4), 64, fullHead);
  }

  get columnWidth() {
    return Math.floor(clamp((this.scroller.clientWidth - this.nameWidth - overhang) / this.things.length, 20, 36));
  }

  cellAt({ offsetX: x, offsetY: y }) {
    const { headHeight } = this;
    const row = Math.floor((y - headHeight + this.scroller.scrollTop) / rowHeight);
    const column = Math.floor((x - this.nameWidth + this.scroller.scrollLeft) / this.columnWidth);
    if (y < headHeight || row >= this.rows.length) return undefined;
    return { row, column: x >= this.nameWidth && column < this.things.length ? column : -1 };
  }

  select(cell) {
    if (cell) this.onSelect({ host: this.rows[cell.row].host, thing: this.things[cell.column]?.id });
  }

  move(event) {
    const step = moves[event.key];
    // With Alt, the left arrow is Back.
    if (!step || event.altKey || event.metaKey || this.rows.length === 0) return;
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
    const letter = row && thing && this.table.cellsOf(row).find(([column]) => column === cell.column)?.[1];
    const lines = [row?.host, thing?.name, thing?.plain !== thing?.name && thing.plain, stateOf[letter], row && remarkOf(row)];
    this.canvas.title = visible(lines.filter(Boolean).join("\n"));
    this.canvas.style.cursor = cell ? "pointer" : "";
    this.redraw();
  }

  // reveal scrolls as little as it takes to show the selection.
  reveal() {
    const { scroller, selected, columnWidth, headHeight } = this;
    if (selected.row < 0) return;
    this.stretch();
    const [top, left] = [selected.row * rowHeight, Math.max(0, selected.column) * columnWidth];
    scroller.scrollTop = clamp(scroller.scrollTop, top + rowHeight + margin / 2 + headHeight - scroller.clientHeight, top);
    scroller.scrollLeft = clamp(scroller.scrollLeft, left + columnWidth + this.nameWidth - scroller.clientWidth, left);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      if (this.scroller.clientWidth > 0) this.draw();
    });
  }

  // stretch gives the scroll bars the size of the whole.
  stretch() {
    const extent = this.canvas.parentElement.style;
    extent.width = `${this.nameWidth + this.things.length * this.columnWidth + overhang}px`;
    extent.height = `${this.headHeight + this.rows.length * rowHeight + margin / 2}px`;
  }

  draw() {
    const { scroller, canvas, pen, headHeight } = this;
    this.stretch();
    const { clientWidth: width, clientHeight: height, scrollTop, scrollLeft } = scroller;
    const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    const style = getComputedStyle(scroller);
    this.colors = Object.fromEntries(colorNames.map((name) => [name, style.getPropertyValue(`--${name}`)]));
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
    const first = Math.max(0, Math.floor(scrollTop / rowHeight));
    for (let row = first; row < end; row++) {
      this.drawRow(row, headHeight + row * rowHeight - scrollTop + 4, view);
    }
    fill(canvas, this.rows.slice(first, end).map((row) => make("p", this.spell(row, view))));
    if (this.rows.length === 0) this.text("faint", "No host matches.", margin, headHeight + rowHeight, width);
    this.drawHead(view);
  }

  cellsInView(row, { firstColumn, lastColumn }) {
    return this.table.cellsOf(row).filter(([column]) => firstColumn <= column && column <= lastColumn);
  }

  // spell is a row in words, for a screen reader.
  spell(row, view) {
    const cells = this.cellsInView(row, view).sort(([a], [b]) => a - b);
    const words = [remarkOf(row), ...cells.map(([column, letter]) => `${this.things[column].name} ${stateOf[letter]}`)];
    return `${row.host}: ${words.filter(Boolean).join("; ")}`;
  }

  drawRow(index, top, view) {
    const { width, nameWidth, columnWidth, left, firstColumn } = view;
    const { pen, selected } = this;
    const row = this.rows[index];
    const middle = top + rowHeight / 2;
    if (index === selected.row || index === this.hovered?.row) this.box("hover", 0, top, width, rowHeight);
    this.drawName(row, middle, nameWidth);

    const shape = (column, grown = 0) => {
      pen.beginPath();
      pen.roundRect(left + column * columnWidth + 2 - grown, middle - cellHeight / 2 - grown, columnWidth - 4 + 2 * grown, cellHeight + 2 * grown, 3 + grown);
    };
    for (const [column, letter] of this.cellsInView(row, view)) {
      pen.fillStyle = pen.strokeStyle = this.colors[stateOf[letter]];
      shape(column, letter === "q" ? -0.5 : 0);
      letter === "q" ? pen.stroke() : pen.fill();
      if (letter === "f") this.strike(left + (column + 0.5) * columnWidth, middle, [-3.5, 3.5]);
      if (letter === "x") this.strike(left + (column + 0.5) * columnWidth, middle, [0]);
    }
    if (index === selected.row && selected.column >= firstColumn) {
      pen.strokeStyle = this.colors.text;
      shape(selected.column, 1.5);
      pen.stroke();
    }
    const after = left + this.things.length * columnWidth + 10;
    const remark = remarkOf(row);
    if (remark && after < width) this.text("faint", remark, after, middle, width - after - margin / 2);
  }

  drawName(row, middle, nameWidth) {
    const { pen } = this;
    const color = standings[row.standing]?.color;
    if (color) {
      pen.fillStyle = pen.strokeStyle = this.colors[color];
      pen.beginPath();
      pen.arc(margin + 2, middle, 3.5, 0, 2 * Math.PI);
      color === "queued" || color === "unreached" ? pen.stroke() : pen.fill();
    }
    this.text(color === "failed" ? "failed" : "text", row.host, margin + markWidth, middle, nameWidth - margin - markWidth - 6);
  }

  drawHead({ width, columnWidth, left, firstColumn, lastColumn }) {
    const { pen, headHeight } = this;
    this.box("card", 0, 0, width, headHeight);
    this.box("line", 0, headHeight - 1, width, 1);
    for (let column = firstColumn; column <= lastColumn; column++) {
      const marked = column === this.hovered?.column || (column === this.selected.column && this.selected.row >= 0);
      pen.save();
      pen.translate(left + (column + 0.5) * columnWidth - 2, headHeight - 10);
      pen.rotate(lean);
      this.text(marked ? "text" : "faint", this.things[column].name, 0, 0, (headHeight - 20) * Math.SQRT2, true);
      pen.restore();
    }
  }

  // strike draws a failure's cross or a removal's dash, so that each has a shape as well as a colour.
  strike(x, y, arms) {
    const { pen } = this;
    pen.beginPath();
    for (const arm of arms) {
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
