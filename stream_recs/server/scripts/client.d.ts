export type Id = string | number;

export interface Event {
  type: string;
  item: Id;
  /** A token's events need none. */
  user?: Id;
  list?: string;
  time?: string | number;
  id?: Id;
  seconds?: number;
  duration?: number;
  quantity?: number;
  value?: number;
  price?: number;
  currency?: string;
  gift?: boolean;
}

/** The usual options. Any other of `POST /v1/recommend` works too. */
export interface ListOptions {
  placement?: string;
  params?: Record<string, unknown>;
  user?: Id;
  n?: number;
  cursor?: string | null;
  strategy?: string;
  item?: Id;
  items?: Id[];
  exclude?: Id[];
  category?: string | string[];
  explain?: boolean;
  [option: string]: unknown;
}

export interface Entry {
  item: string;
  score: number;
  title?: string;
  data?: Record<string, unknown>;
  attributes?: Record<string, unknown>;
  explanation?: { text: string; amount: number; item?: string }[];
}

export interface List {
  items: Entry[];
  /** The list's id; "" for a fallback. */
  list: string;
  /** The `cursor` of the following page. */
  next: string | null;
  variant: string | null;
  strategy?: string;
}

export class ClientError extends Error {
  /** 0 if no answer came. */
  status: number;
}

export class Client {
  constructor(options?: {
    /** By default, the server that this module was loaded from. */
    url?: string;
    /** A token or a key, or a function that gives the current one. */
    key?: string | (() => string | Promise<string>);
    /** Needed only with a key that is no token. */
    user?: Id;
    /** In milliseconds; by default 5000. */
    timeout?: number;
    /** Is told of rejected events, and of failures in the background. */
    onError?: (error: ClientError) => void;
  });
  /** `fallback` has the items to list while the service is away. */
  recommend(options?: ListOptions & { fallback?: Id[] }): Promise<List>;
  similar(item: Id, options?: ListOptions & { fallback?: Id[] }): Promise<List>;
  /** Several lists for one page, with no item twice. */
  lists(lists: ListOptions[], options?: ListOptions): Promise<List[]>;
  /** Sends an event within a second, or as the page closes. */
  track(event: Event): void;
  /** Sends the waiting events now. Those that fail stay, for the next try. */
  flush(): Promise<void>;
  /**
   * Reports an impression when an element comes into view, and a click on it. An element stands for its `data-item`,
   * or else for the entry at its index. Returns a function that stops watching.
   */
  watch(list: List, elements: Iterable<HTMLElement>): () => void;
  /** On an item's own page: reports the view, and the time spent on it. Returns a function that ends the view. */
  view(item: Id, options?: { list?: string }): () => void;
}
