// The answer to one question, kept up to date. A loader never changes its question, so an answer that comes late
// has nowhere to land but the loader that asked, which is no longer drawn.

const RETRY_SECONDS = 2;
const AFTER_ERASURE_MS = 2000;

const failing = new Set();

/** The error of some loader that is trying again, if there is one. */
export const currentFailure = () => failing.values().next().value?.error;

export class Loader {
  /** A text that differs for each question. */
  question;
  answer;
  error;
  /** What the reader asked for beyond a plain refresh, such as a further page. It stays until it is answered. */
  wish;
  #read;
  #redraw;
  #everyMs;
  #reading = null;
  #isOutdated = false;
  #nextRead;
  #expiry;

  /** `read(signal, previous, wish)` gives the answer. With `everyMs`, it is read again that long after each answer. */
  constructor(question, read, redraw, everyMs) {
    this.question = question;
    this.#read = read;
    this.#redraw = redraw;
    this.#everyMs = everyMs;
  }

  /** Reads again, after the read that is under way. So a slow API is never flooded, and answers come in order. */
  refresh() {
    if (this.#reading) this.#isOutdated = true;
    else if (this.error?.status !== 429) this.#start();
  }

  /** Reads at once, for a reader who is waiting. */
  ask(wish) {
    this.wish = wish;
    this.#start();
    this.#redraw();
  }

  /** The answer may hold erased text. It stays only for the moment that its replacement should take. */
  noteErasure() {
    this.#expiry ??= setTimeout(() => this.#show(undefined, this.error), AFTER_ERASURE_MS);
    this.#start();
  }

  close() {
    this.#reading?.abort();
    clearTimeout(this.#nextRead);
    clearTimeout(this.#expiry);
    failing.delete(this);
  }

  async #start() {
    this.#reading?.abort();
    clearTimeout(this.#nextRead);
    this.#isOutdated = false;
    const { signal } = (this.#reading = new AbortController());
    const [answer, error] = await this.#read(signal, this.answer, this.wish).then(
      (found) => [found, undefined],
      (failure) => [failure.mayPass ? this.answer : undefined, failure],
    );
    if (signal.aborted) return;
    this.#reading = null;
    if (error?.mayPass) {
      failing.add(this);
      this.#show(answer, error);
      this.#readAfter(1000 * (error.retrySeconds ?? RETRY_SECONDS));
      return;
    }
    failing.delete(this);
    clearTimeout(this.#expiry);
    this.#expiry = undefined;
    if (this.wish) this.#redraw(); // its button stops waiting, even if the answer is the same
    this.wish = undefined;
    this.#show(answer, error);
    if (this.#isOutdated) this.#start();
    else if (this.#everyMs) this.#readAfter(this.#everyMs);
  }

  #readAfter(ms) {
    this.#nextRead = setTimeout(() => (document.hidden ? this.#readAfter(250) : this.#start()), ms);
  }

  #show(answer, error) {
    const isSame = JSON.stringify(answer) === JSON.stringify(this.answer);
    if (!isSame || error?.message !== this.error?.message) this.#redraw();
    if (!isSame) this.answer = answer;
    this.error = error;
  }
}
