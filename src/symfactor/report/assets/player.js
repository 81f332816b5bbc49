"use strict";
// A state is one point of each block. Every table and picture was worked out by report/player/.
(() => {
  const data = JSON.parse(document.getElementById("player-data").textContent);
  const find = (selector) => document.querySelector(`#player ${selector}`);
  const pictureOf = new Map(data.states.map((key, index) => [key, index]));
  const board = data.board && makeBoard(data.board, data.start);
  const history = [{ state: board?.start ?? data.blocks.map(() => 0) }];
  const canvas = find("canvas");
  const minimap = find(".minimap");
  const sheet = new Image();
  // The digits of Kind and Source in kinds/lattice/chart.py, and of CUT_SHORT in states.py.
  const [BLOCKED, JUMP, OTHER, UNCHARTED, CUT_SHORT] = "12349";
  const [ASSUMED, INFERRED] = "01";

  function add(parent, tag, className = "", text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
  }

  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  }

  function latentOf(state) {
    if (board) return state.latent;
    const latent = [...data.start];
    data.blocks.forEach((block, index) => block.dims.forEach((dim, k) => (latent[dim] = block.points[state[index]][k])));
    return latent;
  }

  // The state after a button, or null where its table ends.
  function after(state, button) {
    if (board) return board.after(state, button);
    const next = state.map((point, index) => (index === button.block ? button.targets[point] : point));
    return next.includes(-1) ? null : next;
  }

  const kindOf = (state, button) => button.kinds?.[state[button.block]];
  const sourceOf = (state, button) => button.sources?.[state[button.block]];

  function place(dot, [x, y]) {
    Object.assign(dot.style, { left: `${50 + 40 * x}%`, top: `${50 - 40 * y}%` });
  }

  function build(row) {
    const element = add(find(".rows"), "div", row.part ? "row part" : "row");
    element.style.setProperty("--colour", row.colour);
    const title = add(element, "div");
    add(title, "b", "", row.name);
    add(title, "small", "", row.about);
    add(title, "small", "", row.where + (row.bars < row.dims.length ? `, ${row.bars} shown` : ""));
    const dial = add(element, "div", "dial");
    row.dial?.dots.forEach((dot) => place(add(dial, "i"), dot));
    const here = row.dial && add(dial, "i", "here");
    const chart = add(element, "div", "bars");
    const bars = row.dims.slice(0, row.bars).map(() => add(chart, "i"));
    const holder = add(element, "div", "buttons");
    const buttons = row.buttons.map((button) => {
      const control = add(holder, "button", "", button.name);
      if (button.arrow) control.dataset.arrow = button.arrow;
      control.onclick = () => {
        const from = history.at(-1).state;
        const state = after(from, button);
        if (!state) return;
        history.push({ from, state, button });
        show(history.at(-1));
      };
      return control;
    });
    return { row, element, here, bars, buttons };
  }

  // The small map draws the large one's own shapes again.
  function buildMinimap() {
    for (const shape of document.querySelectorAll(`#map g[id^="${data.map.ground}"]`)) {
      set(minimap.firstChild.appendChild(document.createElementNS(minimap.namespaceURI, "use")), { href: `#${shape.id}` });
    }
    minimap.style.setProperty("--aspect", Math.max(0.5, data.map.view[0] / data.map.view[1]));
  }

  function showPicture(state) {
    const index = board ? 0 : pictureOf.get(state.join());
    find(".picture p").hidden = index !== undefined;
    find(data.sheet ? ".numbers" : ".picture output").textContent = data.numbers[index] ?? "";
    if (!data.sheet) return;
    const { size, pitch, across } = data.sheet;
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, ...size);
    if (index === undefined || !sheet.complete) return;
    if (board) return sheet.src && board.paint(context, state, sheet, data.sheet);
    context.drawImage(sheet, pitch[0] * (index % across), pitch[1] * Math.floor(index / across), ...size, 0, 0, ...size);
  }

  // The states in which an agent that has only its views and its actions could be.
  function belief() {
    const { views } = data.map;
    return history.reduce((states, { state: [point], button }) => {
      const moved = button ? states.map((at) => button.targets[at]) : states;
      return [...new Set(moved)].filter((at) => views[at] === views[point]);
    }, [...views.keys()]);
  }

  function showPosition([point]) {
    const { names, coordinates, cells, facings, terminal, first, across, down, corner, extent, view, radius } = data.map;
    const position = names.map((name, k) => `${name} = ${coordinates[k][point]}`).join(", ");
    find(".position").textContent = terminal.includes(point) ? `${position}. Terminal: the log never goes on from here.` : position;
    const fitting = data.map.views && belief();
    if (fitting) find(".position").textContent += ` · ${fitting.length} ${fitting.length > 1 ? "states fit" : "state fits"} the views so far`;
    if (!minimap) return;
    const offset = (pairs, at = point) => [0, 1].map((side) => pairs[0][at] * across[side] + pairs[1][at] * down[side]);
    const rings = (fitting ?? []).map((at) => `M${offset(cells, at).map((length, side) => first[side] + length)}h0`);
    set(minimap.querySelector(".belief"), { d: rings.join(""), "stroke-width": 2.8 * radius });
    const centre = offset(cells).map((length, side) => first[side] + length);
    // Of a large map, the view holds the cells round the agent.
    const low = centre.map((at, side) => Math.max(corner[side], Math.min(at - view[side] / 2, corner[side] + extent[side] - view[side])));
    set(minimap, { viewBox: [...low.map((at) => at - radius / 2), ...view.map((length) => length + radius)].join(" ") });
    set(minimap.querySelector("circle"), { cx: centre[0], cy: centre[1], r: radius });
    const nose = facings && offset(facings).map((length) => 0.55 * length);
    if (nose) set(minimap.querySelector(".facing"), { d: `M${centre}l${nose}`, "stroke-width": 0.7 * radius });
  }

  // What a step did, given the rows that it `moved`.
  function outcome({ from, state, button }, moved) {
    const [source, stays] = [sourceOf(from, button), !board && from.join() === state.join()];
    if (source === ASSUMED && stays) return "was never tried here in the log, so where it leads is not known. The player stays.";
    if (data.followsLog) return `${stays ? "changed nothing" : "led to another state"}, as in the log.`;
    const named = moved.map((row) => `${row.where} (${row.name})`);
    const only = moved.length === 1 && data.rows.filter((row) => row.dims.length).length > 1 ? "only " : "";
    const what = only + (moved.length > 3 ? `${moved.length} blocks` : named.join(" and ") || (stays || board ? "nothing" : "too little to show"));
    const sentence = {
      [BLOCKED]: "was blocked: nothing moved",
      [JUMP]: `jumped, and moved ${what}`,
      [OTHER]: moved.length ? `belongs to no group, and moved ${what}` : "did nothing here",
      [CUT_SHORT]: `was cut short by an end stop, and moved ${what}`,
      [UNCHARTED]: "would lead off the map: nothing moved",
    }[kindOf(from, button)];
    const ground = { [ASSUMED]: " That is a prediction: the log lacks this move.", [INFERRED]: " The log lacks this move, and like states show it." };
    return `${sentence ?? `moved ${what}`}.${ground[source] ?? ""}`;
  }

  // Shows the present state, and the `step` that was just taken or undone, if there was one.
  function show(step) {
    const { state } = history.at(-1);
    const latent = latentOf(state);
    const [before, behind] = step ? [latentOf(step.from), latentOf(step.state)] : [latent, latent];
    const moved = [];
    for (const { row, element, here, bars, buttons } of views) {
      const changed = row.dims.some((dim) => Math.abs(behind[dim] - before[dim]) > 1.5e-5);
      if (element.classList.toggle("moved", changed)) moved.push(row);
      if (here) place(here, row.dial.middle.map((middle, side) => row.dims.reduce((sum, dim, k) => sum + latent[dim] * row.dial.plane[k][side], -middle)));
      bars.forEach((bar, k) => (bar.style.transform = `scaleY(${Math.max(-1.1, Math.min(1.1, latent[row.dims[k]]))})`));
      buttons.forEach((control, k) => {
        const next = after(state, row.buttons[k]);
        // A disabled button would lose the focus, and the next Space would scroll the page.
        control.ariaDisabled = !next;
        control.classList.toggle("unlogged", !!next && [ASSUMED, INFERRED].includes(sourceOf(state, row.buttons[k])));
        control.classList.toggle("unpictured", !board && (!next || !pictureOf.has(next.join())));
        control.classList.toggle("blocked", !!next && kindOf(state, row.buttons[k]) === BLOCKED);
      });
    }
    const opening = step === history.at(-1) ? `Step ${history.length - 1}` : `Undid step ${history.length}`;
    find(".status").textContent = step
      ? `${opening}: “${step.button.name}” ${outcome(step, moved)}`
      : `The start: a logged observation${data.followsLog ? "" : ", encoded and decoded"}.`;
    find(".undo").ariaDisabled = find(".reset").ariaDisabled = history.length === 1;
    showPicture(state);
    if (data.map) showPosition(state);
  }

  const views = data.rows.map(build);
  find(".undo").onclick = () => history.length > 1 && show(history.pop());
  find(".reset").onclick = () => {
    history.length = 1;
    show();
  };
  find(".picture").style.setProperty("--aspect", data.sheet?.aspect ?? 1.5);
  canvas.hidden = !data.sheet;
  find(".picture output").hidden = !!data.sheet;
  if (data.sheet) {
    [canvas.width, canvas.height] = data.sheet.size;
    sheet.onload = () => showPicture(history.at(-1).state);
    sheet.src = data.sheet.source;
  }
  if (minimap) buildMinimap();
  show();
})();
