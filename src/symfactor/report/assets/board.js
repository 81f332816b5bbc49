// A world of pieces has too many states to store. Here a state is its latent and each site's mark, and is painted afresh.
function makeBoard({ sizes, marks, runs }, start) {
  const siteOf = sizes.flatMap((size, site) => Array(size).fill(site));
  const valueOf = sizes.flatMap((size) => [...Array(size).keys()]);
  let looks;
  return {
    start: { latent: start, marks },
    after(state, button) {
      const latent = state.latent.map(() => 0);
      for (const [row, column, entry] of button.entries) latent[row] += entry * state.latent[column];
      return { latent, marks: state.marks.map((mark) => button.marks[mark]) };
    },
    // Picture k of the sheet shows every site at its value k.
    paint(context, state, sheet, { size, pitch, across, count }) {
      looks ??= [...Array(count).keys()].map((k) => {
        const copy = new OffscreenCanvas(...size).getContext("2d");
        copy.drawImage(sheet, pitch[0] * (k % across), pitch[1] * Math.floor(k / across), ...size, 0, 0, ...size);
        return copy.getImageData(0, 0, ...size).data;
      });
      const values = [];
      for (const mark of state.marks) values[siteOf[mark]] = Math.min(valueOf[mark], count - 1);
      const image = new ImageData(looks[0].slice(), ...size);
      runs.forEach((channel, offset) => {
        for (let run = 0, at = offset; run < channel.length; run += 2) {
          const look = looks[values[channel[run]] ?? 0];
          for (let pixel = 0; pixel < channel[run + 1]; pixel++, at += 4) image.data[at] = look[at];
        }
      });
      context.putImageData(image, 0, 0);
    },
  };
}
