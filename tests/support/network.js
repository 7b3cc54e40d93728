// Delays and reorders the API's answers inside the browser. An answer is fetched at once and handed over later, even
// if the page has given up on it, as one that was already on its way would be.

(() => {
  const realFetch = fetch;
  const turn = () => new Promise((resolve) => setTimeout(resolve, 10));
  async function until(isMet, what) {
    const deadline = performance.now() + 90_000;
    while (!isMet()) {
      if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
      await turn();
    }
  }
  const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const held = [];
  let heldPattern = null;
  let delays = [];
  let sent = 0;
  const answered = [];

  window.fetch = async (url, options) => {
    const asked = `${url} ${options.body ?? ""}`;
    const isHeld = heldPattern?.test(asked);
    const delay = delays[sent++ % delays.length];
    const response = await realFetch(url, { ...options, signal: null });
    const body = await response.json().catch(() => null); // read now, so that handing it over takes no further I/O
    if (isHeld && heldPattern) await new Promise((resolve) => held.push({ asked, resolve }));
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
    answered.push(asked);
    return Object.assign(response, { json: async () => body });
  };

  window.network = {
    drawn,
    /** Requests take these delays in turn, in milliseconds, so a later one often overtakes an earlier. */
    delay: (...milliseconds) => void (delays = milliseconds),
    /** Holds back the answers to requests whose address or body matches this regular expression. */
    hold: (pattern) => void (heldPattern = new RegExp(pattern)),
    untilHeld: (text) => until(() => held.some(({ asked }) => asked.includes(text)), text),
    /** Hands over what is held, the latest first, and gives the page the turns that it needs to draw it. */
    async release() {
      heldPattern = null;
      for (const { resolve } of held.splice(0).reverse()) {
        resolve();
        await drawn();
      }
    },
    async untilAnswered(text, times = 1) {
      const from = answered.length;
      await until(() => answered.slice(from).filter((asked) => asked.includes(text)).length >= times, text);
      await drawn();
    },
  };
})();
