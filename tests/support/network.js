// Delays and reorders the API's answers inside the browser. An answer is fetched at once and handed over later, even
// if the page has given up on it, as one that was already on its way would be.

(() => {
  const realFetch = fetch;
  const turn = () => new Promise((resolve) => setTimeout(resolve, 10));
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
    if (isHeld && heldPattern) await new Promise((resolve) => held.push({ asked, resolve }));
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
    answered.push(asked);
    return response;
  };

  window.network = {
    /** Requests take these delays in turn, in milliseconds, so a later one often overtakes an earlier. */
    delay: (...milliseconds) => void (delays = milliseconds),
    /** Holds back the answers to requests whose address or body matches this regular expression. */
    hold: (pattern) => void (heldPattern = new RegExp(pattern)),
    async untilHeld(text) {
      while (!held.some(({ asked }) => asked.includes(text))) await turn();
    },
    /** Hands over what is held, the latest first, and waits until the page has been given a further answer. */
    async release() {
      heldPattern = null;
      for (const { resolve } of held.splice(0).reverse()) resolve();
      await this.untilAnswered("/changes");
    },
    async untilAnswered(text, times = 1) {
      await turn();
      const from = answered.length;
      while (answered.slice(from).filter((asked) => asked.includes(text)).length < times) await turn();
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    },
  };
})();
