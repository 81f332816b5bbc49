"use strict";
// Follows the trees of kinds/rules/rules.py. A state is x, y, the heading, each cell's symbol, and each code.
(() => {
  const data = JSON.parse(document.getElementById("player-data").textContent);
  const find = (selector) => document.querySelector(`#player ${selector}`);
  const [width, height] = data.sides;
  const [POSE, MOVE, CHANGE, CELLS, END, GONE] = [3, 2, 3, 4, -1, 255];
  const DIRECTIONS = [[1, 0], [0, 1], [-1, 0], [0, -1]];
  const firstCode = CELLS + data.offsets.length;
  const firstPresence = firstCode + data.codes.length;
  let layout = 0;
  let history = [{ state: data.layouts[0] }];

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  // The place so many cells ahead of the agent and to its right, which may be off the grid.
  function placeOf(state, direction, [ahead, right]) {
    const [forward, sideways] = [DIRECTIONS[direction], DIRECTIONS[(direction + 1) % 4]];
    return data.sides.map((side, axis) => {
      const at = state[axis] + ahead * forward[axis] + right * sideways[axis];
      return data.wraps[axis] ? (at + 4 * side) % side : at;
    });
  }

  function columnOf(state, direction, feature) {
    if (feature >= firstCode) return POSE + width * height + feature - firstCode;
    const [x, y] = placeOf(state, direction, data.offsets[feature - CELLS]);
    return x < 0 || y < 0 || x >= width || y >= height ? -1 : POSE + x * height + y;
  }

  function step(before, action) {
    const direction = (before[2] + data.directions[action]) % 4;
    const given = [action, direction, 0, 0];
    const result = { state: [...before], action, isGuess: false, ends: false };
    const { state } = result;
    data.trees.forEach(([verb, target], root) => {
      if (verb !== data.verbs[action]) return;
      const read = (feature) => {
        if (feature < CELLS) return given[feature];
        if (feature < firstPresence) return before[columnOf(before, direction, feature)] ?? data.symbols.length;
        const board = (target === END ? state : before).slice(POSE, POSE + width * height);
        return +data.things[feature - firstPresence].some((symbol) => board.includes(symbol));
      };
      let node = data.nodes[root];
      while (node[0] >= 0 && read(node[0]) in node[1]) node = data.nodes[node[1][read(node[0])]];
      const [feature, , outcome, isGuess] = node;
      result.isGuess ||= isGuess || feature >= 0;
      if (!outcome) return;
      if (target === END) {
        result.ends = true;
      } else if (target === MOVE) {
        const move = data.moves[(given[MOVE] = outcome)];
        const place = placeOf(before, direction, move).map((at, axis) => Math.max(0, Math.min(at, data.sides[axis] - 1)));
        state.splice(0, POSE, ...(move[2] < 0 ? [GONE, GONE, 0] : [...place, (before[2] + move[2]) % 4]));
      } else if (columnOf(before, direction, target) >= 0) {
        state[columnOf(before, direction, target)] = outcome - 1;
        if (target < firstCode) given[CHANGE] = Math.max(given[CHANGE], outcome);
      }
    });
    result.ends ||= state[0] === GONE;
    return result;
  }

  function show() {
    const { state, action, isGuess, ends } = history.at(-1);
    cells.forEach(({ picture, x, y }) => {
      const under = state[POSE + x * height + y];
      const symbol = x === state[0] && y === state[1] ? data.worn[state[2]][under] : under;
      Object.assign(picture, { src: data.tiles[symbol], alt: data.symbols[symbol] });
    });
    const pose = cells.length && state[0] !== GONE ? [`x = ${state[0]}`, `y = ${state[1]}`] : [];
    const codes = data.codes.map((name, code) => `${name} = ${state[POSE + width * height + code]}`);
    find(".position").textContent = [...pose, ...codes].join(", ");
    const changed = history.length > 1 && state.some((value, at) => value !== history.at(-2).state[at]);
    const said = [`Step ${history.length - 1}: “${data.actions[action]}”${changed ? "" : isGuess ? " may change nothing" : " changed nothing"}.`];
    if (isGuess) said.push("That is a guess: the log does not settle this case.");
    if (ends) said.push("The episode ends here.");
    find(".status").textContent = action === undefined ? "The start." : said.join(" ");
    for (const button of buttons) button.ariaDisabled = !!ends;
    find(".undo").ariaDisabled = history.length === 1;
  }

  const grid = find(".grid");
  grid.style.setProperty("--across", width);
  grid.style.setProperty("--aspect", width / height);
  const cells = (data.tiles.length ? [...Array(width * height).keys()] : []).map((at) => {
    const [x, y] = [at % width, Math.floor(at / width)];
    const picture = add(grid, "img");
    picture.onclick = () => {
      const [state, column] = [[...history.at(-1).state], POSE + x * height + y];
      if (x === state[0] && y === state[1]) return;
      state[column] = data.placeable[(data.placeable.indexOf(state[column]) + 1) % data.placeable.length];
      history = [{ state }];
      show();
    };
    return { picture, x, y };
  });
  const buttons = data.actions.map((name, action) => {
    const onclick = () => {
      if (!history.at(-1).ends) history.push(step(history.at(-1).state, action));
      show();
    };
    return add(find(".buttons"), "button", { textContent: name, onclick });
  });
  find(".undo").onclick = () => {
    if (history.length > 1) history.pop();
    show();
  };
  find(".another").onclick = () => {
    history = [{ state: data.layouts[++layout % data.layouts.length] }];
    show();
  };
  data.tiles.forEach((src, symbol) => {
    const item = add(document.querySelector("#rules .symbols"), "span");
    add(item, "img", { src, alt: "" });
    item.append(data.symbols[symbol]);
  });
  show();
})();
