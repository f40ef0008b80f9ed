// The stream-recs client for browsers and Node. It stores nothing in the browser.

const BATCH_BYTES = 30_000; // browsers let only 64 KiB of requests outlive a page
const MOST_WAITING = 1000;
const PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const PASSING_TROUBLES = [0, 408, 429, 500, 502, 503, 504];
const REFUSALS = [400, 413];
const hasPage = typeof document !== "undefined";

export class ClientError extends Error {
  constructor(message, status) {
    super(message);
    this.name = "ClientError";
    this.status = status;
  }
}

export class Client {
  #url;
  #key;
  #user;
  #timeout;
  #onError;
  #waiting = []; // events that the server has not answered for
  #unsent = new Set(); // those among them that are in no request
  #requests = new Set();
  #timer;
  #pause = PAUSE_MS;
  #onLeave = new Set();

  constructor({ url = new URL(".", import.meta.url).href, key, user, timeout = 5000, onError = console.warn } = {}) {
    this.#url = url.replace(/\/$/, "");
    this.#key = key;
    this.#user = user;
    this.#timeout = timeout;
    this.#onError = onError;
    if (hasPage) {
      addEventListener("pagehide", () => this.#leave());
      document.addEventListener("visibilitychange", () => document.hidden && this.#leave());
    }
  }

  recommend(options = {}) {
    return this.#list("/v1/recommend", options);
  }

  similar(item, options = {}) {
    return this.#list("/v1/similar", { ...options, item });
  }

  async lists(lists, options = {}) {
    return (await this.#post("/v1/lists", { user: this.#user, ...options, lists })).lists;
  }

  track(event) {
    if (this.#waiting.length >= MOST_WAITING) {
      this.#onError(new ClientError(`${MOST_WAITING} events are waiting to be sent, so one was dropped`, 0));
      return;
    }
    // The id makes it safe to send the event again.
    const own = { user: this.#user, ...event, id: event.id ?? `~retry-${randomText()}` };
    this.#waiting.push(own);
    this.#unsent.add(own);
    this.#sendSoon();
  }

  async flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#unsent.size) {
      const request = this.#send(this.#nextBatch()).finally(() => this.#requests.delete(request));
      this.#requests.add(request);
    }
    await Promise.all(this.#requests);
  }

  watch(list, elements) {
    const shown = Array.from(elements);
    const eventOf = (element, type) => ({
      type,
      item: element.dataset.item ?? list.items[shown.indexOf(element)].item,
      list: list.list || undefined,
    });
    const reportSeen = (element) => {
      if (unseen.delete(element)) this.track(eventOf(element, "impression"));
      observer.unobserve(element);
    };
    const unseen = new Set(shown);
    const observer = new IntersectionObserver(
      (entries) => entries.filter(isInView).forEach((entry) => reportSeen(entry.target)),
      { threshold: [0.1, 0.25, 0.5] },
    );
    const listeners = new AbortController();
    for (const element of shown) {
      const reportClick = (click) => {
        if (click.button > 1) return; // which opens a menu
        reportSeen(element);
        this.track(eventOf(element, "click"));
        this.#flushQuietly();
      };
      observer.observe(element);
      element.addEventListener("click", reportClick, { signal: listeners.signal });
      element.addEventListener("auxclick", reportClick, { signal: listeners.signal });
    }
    return () => {
      observer.disconnect();
      listeners.abort();
    };
  }

  view(item, { list } = {}) {
    let seconds = 0;
    let since = document.hidden ? undefined : performance.now();
    const reportStay = () => {
      if (since === undefined) return;
      seconds += (performance.now() - since) / 1000;
      since = undefined;
      this.track({ type: "click", item, list, seconds });
    };
    const resume = () => {
      if (!document.hidden) since ??= performance.now();
    };
    this.track({ type: "click", item, list });
    this.#onLeave.add(reportStay);
    document.addEventListener("visibilitychange", resume);
    return () => {
      reportStay();
      this.#onLeave.delete(reportStay);
      document.removeEventListener("visibilitychange", resume);
    };
  }

  async #list(path, { fallback, ...options }) {
    try {
      return await this.#post(path, { user: this.#user, ...options });
    } catch (error) {
      if (!fallback || !PASSING_TROUBLES.includes(error.status)) throw error;
      this.#onError(error);
      const leftOut = [options.item, options.exclude].flat().map(String);
      const ids = fallback.map(String).filter((item) => !leftOut.includes(item));
      const items = ids.slice(0, options.n ?? 10).map((item) => ({ item, score: 0 }));
      return { strategy: "fallback", items, list: "", next: null, variant: null };
    }
  }

  #leave() {
    this.#onLeave.forEach((report) => report());
    this.#flushQuietly();
  }

  #flushQuietly() {
    this.flush().catch(this.#onError);
  }

  #sendSoon() {
    this.#timer ??= setTimeout(() => this.#flushQuietly(), this.#pause);
  }

  #nextBatch() {
    const batch = [];
    let bytes = 0;
    for (const event of this.#unsent) {
      bytes += new Blob([JSON.stringify(event)]).size;
      if (batch.length && bytes > BATCH_BYTES) break;
      batch.push(event);
      this.#unsent.delete(event);
    }
    return batch;
  }

  async #send(batch) {
    let rejected;
    try {
      rejected = await this.#deliver(batch);
      this.#pause = PAUSE_MS;
    } catch (error) {
      batch.forEach((event) => this.#unsent.add(event));
      this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
      if (hasPage && PASSING_TROUBLES.includes(error.status)) this.#sendSoon();
      throw error;
    }
    this.#waiting = this.#waiting.filter((event) => !batch.includes(event));
    for (const { error } of rejected) this.#onError(new ClientError(error, 422));
  }

  // Gives the rejections. One event, such as a huge one, can have its whole batch refused.
  async #deliver(batch) {
    try {
      return (await this.#post("/v1/events", batch, { keepalive: true })).rejected;
    } catch (error) {
      if (!REFUSALS.includes(error.status)) throw error;
      const half = Math.floor(batch.length / 2);
      if (!half) return [{ error: error.message }];
      return [...(await this.#deliver(batch.slice(0, half))), ...(await this.#deliver(batch.slice(half)))];
    }
  }

  async #post(path, body, more = {}) {
    let response;
    try {
      // A key that is at hand is used at once, since a page that is closing runs nothing later.
      const key = typeof this.#key === "function" ? await this.#key() : this.#key;
      response = await fetch(this.#url + path, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(this.#timeout),
        ...more,
      });
    } catch (error) {
      throw new ClientError(`${this.#url} is unreachable: ${error.message}`, 0);
    }
    const reply = await response.json().catch(() => undefined);
    if (reply && (response.ok || response.status === 422)) return reply;
    throw new ClientError(reply?.error ?? `${this.#url} answered ${response.status}`, response.ok ? 0 : response.status);
  }
}

// Half of the element is in view, or it fills half of the window.
function isInView(entry) {
  return entry.intersectionRatio >= 0.5 || entry.intersectionRect.height >= innerHeight / 2;
}

function randomText() {
  return Array.from(crypto.getRandomValues(new Uint32Array(3)), (number) => number.toString(36)).join("");
}
