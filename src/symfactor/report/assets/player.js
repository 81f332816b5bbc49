"use strict";
// A state is one point of each block. Every table and picture was worked out by player.py.
(() => {
  const data = JSON.parse(document.getElementById("player-data").textContent);
  const find = (selector) => document.querySelector(`#player ${selector}`);
  const pictureOf = new Map(data.states.map((key, index) => [key, index]));
  const history = [{ state: data.blocks.map(() => 0) }];
  const canvas = find("canvas");
  const sheet = new Image();

  function add(parent, tag, className = "", text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
  }

  function latentOf(state) {
    const latent = [...data.start];
    data.blocks.forEach((block, index) => block.dims.forEach((dim, k) => (latent[dim] = block.points[state[index]][k])));
    return latent;
  }

  // The state after a button, or null where its table ends.
  function after(state, button) {
    const next = state.map((point, index) => (index === button.block ? button.targets[point] : point));
    return next.includes(-1) ? null : next;
  }

  function place(dot, [x, y]) {
    Object.assign(dot.style, { left: `${50 + 40 * x}%`, top: `${50 - 40 * y}%` });
  }

  function build(row) {
    const element = add(find(".rows"), "div", "row");
    element.style.setProperty("--colour", row.colour);
    const title = add(element, "div");
    add(title, "b", "", row.name);
    add(title, "small", "", row.where + (row.bars < row.dims.length ? `, ${row.bars} shown` : ""));
    const dial = add(element, "div", "dial");
    row.dots?.forEach((dot) => place(add(dial, "i"), dot));
    const here = row.dots && add(dial, "i", "here");
    const chart = add(element, "div", "bars");
    const bars = row.dims.slice(0, row.bars).map(() => add(chart, "i"));
    const holder = add(element, "div", "buttons");
    const buttons = row.buttons.map((button) => {
      const control = add(holder, "button", "", button.name);
      control.onclick = () => {
        history.push({ state: after(history.at(-1).state, button), name: button.name });
        show();
      };
      return control;
    });
    return { row, element, here, bars, buttons };
  }

  function showPicture(index) {
    const { size, pitch, across } = data.sheet;
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, ...size);
    find(".picture p").hidden = index !== undefined;
    find(".numbers").textContent = data.numbers[index] ?? "";
    if (index === undefined || !sheet.complete) return;
    context.drawImage(sheet, pitch[0] * (index % across), pitch[1] * Math.floor(index / across), ...size, 0, 0, ...size);
  }

  function show() {
    const { state, name } = history.at(-1);
    const previous = (history.at(-2) ?? history[0]).state;
    const [latent, before] = [latentOf(state), latentOf(previous)];
    const moved = [];
    for (const { row, element, here, bars, buttons } of views) {
      const changed = row.dims.some((dim) => Math.abs(latent[dim] - before[dim]) > 1.5e-4);
      if (element.classList.toggle("moved", changed)) moved.push(`${row.where} (${row.name})`);
      if (here) place(here, row.dots[state[row.block]]);
      bars.forEach((bar, k) => (bar.style.transform = `scaleY(${Math.max(-1.1, Math.min(1.1, latent[row.dims[k]]))})`));
      buttons.forEach((control, k) => {
        const next = after(state, row.buttons[k]);
        control.disabled = !next;
        control.classList.toggle("unpictured", !next || !pictureOf.has(next.join()));
      });
    }
    const what = moved.length > 3 ? `${moved.length} blocks` : moved.join(" and ") || "nothing";
    const only = moved.length === 1 && views.filter(({ row }) => row.dims.length).length > 1 ? "only " : "";
    find(".status").textContent =
      history.length === 1 ? "The start: a logged observation, encoded and decoded." : `Step ${history.length - 1}: “${name}” moved ${only}${what}.`;
    find(".undo").disabled = find(".reset").disabled = history.length === 1;
    showPicture(pictureOf.get(state.join()));
  }

  function backTo(length) {
    history.length = length;
    show();
  }

  const views = data.rows.map(build);
  [canvas.width, canvas.height] = data.sheet.size;
  Object.assign(find(".picture").style, { aspectRatio: data.sheet.aspect, maxWidth: `${260 * data.sheet.aspect}px` });
  find(".undo").onclick = () => backTo(history.length - 1);
  find(".reset").onclick = () => backTo(1);
  sheet.onload = show;
  sheet.src = data.sheet.source;
  show();
})();
