// Gets figures from the daemon.

// The daemon answers few requests at a time, and Prometheus must get its turn.
const REQUESTS_AT_ONCE = 4;
const REQUEST_TIMEOUT_MS = 20000;

// The daemon has answered, and will not do this.
class Refusal extends Error {}

// It is down, busy or out of reach.
class NoAnswer extends Error {}

class LiveSource {
    /**
     * `scope` has the parameters of the page's own URL that narrow every request for series.
     * @param {URLSearchParams} scope
     */
    constructor(scope) {
        this.isLive = true;
        this.scope = scope;
        this.replies = new Map();
        /** @type {{url: string, resolve(reply: Reply): void, reject(error: Error): void}[]} */
        this.waiting = [];
        this.running = new Map();  // The URL of each request, by what aborts it.
    }

    // Later requests get new figures.
    renew() {
        this.replies.clear();
    }

    // Frees the daemon for the next view. What waits for these requests must draw nothing.
    giveUp() {
        for (const {url} of this.waiting.splice(0)) this.replies.delete(url);
        for (const [abort, url] of this.running) {
            this.replies.delete(url);
            abort.abort();
        }
    }

    /** @param {string} op @param {Keys} keys */
    ask(op, keys = {}) {
        const query = new URLSearchParams();
        for (const [key, values] of Object.entries(keys))
            for (const value of [values].flat())
                if ((value ?? '') !== '') query.append(key, value);
        for (const [key, value] of this.scope) {
            const applies = (op === 'get' || op === 'history') && !keys.apps;
            if (applies && !(key === 'match' && keys.match)) query.append(key, value);
        }
        const url = `api/${op}?${query}`;
        if (!this.replies.has(url))
            this.replies.set(
                url, new Promise((resolve, reject) => this.waiting.push({url, resolve, reject})));
        this.sendNext();
        return this.replies.get(url);
    }

    sendNext() {
        if (this.running.size === REQUESTS_AT_ONCE || !this.waiting.length) return;
        const {url, resolve, reject} = this.waiting.shift(), abort = new AbortController();
        this.running.set(abort, url);
        this.fetch(url, abort)
            .finally(() => {
                this.running.delete(abort);
                this.sendNext();
            })
            .then(resolve, reject);
    }

    /** @param {string} url @param {AbortController} abort */
    async fetch(url, abort) {
        const timer =
            setTimeout(() => abort.abort(new Error('it takes too long')), REQUEST_TIMEOUT_MS);
        try {
            const response = await fetch(url, {signal: abort.signal});
            if (response.ok) return await response.json();
            const text = (await response.text()).trim();
            throw response.status < 500 ? new Refusal(text) : new Error(text);
        } catch (error) {
            throw error instanceof Refusal ? error : new NoAnswer(error.message);
        } finally {
            clearTimeout(timer);
        }
    }
}
