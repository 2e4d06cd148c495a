// What the reader has set lives in the address, as in `#schedule?solution=2&layers.sort=-Energy`, so that it survives a
// change of tab, Back and a reload, and can be sent as a link. Tables and the controls of layout.js keep themselves
// there. Anything else, such as a zoom, calls `remember` when it changes and `recalled` when it is drawn.

const WRITES_PER_SECOND = 9; // Safari refuses more, and a drag would ask for 60
const address = { ...addressInBar(), recentWrites: 0, retry: null };

function addressInBar() {
  const [, anchor, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return { anchor, settings: new URLSearchParams(query) };
}

/** As text, which anyone may have typed, or null. */
function recalled(key) {
  return address.settings.get(key);
}

/** Null forgets it. */
function remember(key, value) {
  if (value === null) address.settings.delete(key);
  else address.settings.set(key, value);
  writeAddress();
}

function writeAddress() {
  clearTimeout(address.retry);
  if (address.recentWrites >= WRITES_PER_SECOND) {
    address.retry = setTimeout(writeAddress, 100);
    return;
  }
  address.recentWrites++;
  setTimeout(() => address.recentWrites--, 1000);
  history.replaceState("visited", "", addressText());
}

function addressText() {
  const query = String(address.settings);
  return `${location.href.split("#")[0]}#${address.anchor}${query && "?"}${query}`;
}

/** A step in the browser's history. */
function goTo(anchor) {
  address.anchor = anchor;
  location.assign(addressText());
}

/** Back and Forward change only the anchor. An address that is typed or followed brings its own settings. */
function followAddress(draw) {
  const follow = () => {
    const { anchor, settings } = addressInBar();
    Object.assign(address, { anchor }, history.state !== "visited" && { settings });
    writeAddress();
    draw();
  };
  addEventListener("hashchange", follow);
  follow();
}

/** "Show the bounds" is "show-the-bounds". */
function slug(label) {
  return label.toLowerCase().replaceAll(" ", "-");
}
