"use strict";
// Shows what was worked out beforehand. Names and replies go in as text, and only our shapes as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const JUDGES = {
  optimal: "Moves are judged against perfect play.",
  state: "This player was shown what the game hides, so moves are judged against perfect play with all in sight.",
  belief:
    "Moves are judged by what the player could know: the layout, and his screens so far. So each " +
    "figure is a mean over all that he cannot rule out, and this one game may take more or fewer.",
  omniscient:
    "Moves are judged by the omniscient distance, which sees everything. It is a bound, not the " +
    "optimum: the player could not know it.",
};
const STICKY =
  " Keys can stick, so each figure is the number of moves to expect, and only the key that was " +
  "chosen is judged.";
// Why the command that solves a position may print another figure than the page's.
const SOLVED_UNHIDDEN =
  "the command sees what is hidden and solves this one game, while the page takes a mean over " +
  "all that the player cannot rule out";
const SOLVED_AFRESH = "the command begins a new game, whose first key cannot stick";

let boards = [];
let place = 0;
let hasMoved = false; // until then, the next mistake may be the very first move
let wantsRival = true;
let timer = null;

const figure = (value) => String(Number(value.toFixed(value < 0.01 ? 3 : 2)));
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const lastPlace = () => Math.max(...boards.map((board) => board.episode.actions.length));
const unread = (episode, at) => (episode.replies[at] ?? []).filter(([, wasRead]) => !wasRead).length;
const places = (episode) => [...episode.pictures.keys()];
const isMistake = (episode, at) => ![0, undefined].includes(episode.losses[at]) || unread(episode, at) > 0;
const waste = (episode, at) => unread(episode, at) + (episode.losses[at] ?? 0);
const adviser = (episode) => (episode.judge === "omniscient" ? "Seeing everything" : "Perfect play");
const ending = (episode) =>
  `${episode.won ? "won in" : "unfinished after"} ${counted(episode.moves, "move")}`;

function mistakes(episode) {
  const wrongKeys = episode.losses.filter((loss) => loss !== 0).length;
  return counted(wrongKeys + episode.moves - episode.actions.length, "mistake");
}

function element(tag, text, ...classes) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  made.classList.add(...classes);
  return made;
}

function summary(episode) {
  const wasted = places(episode).reduce((sum, at) => sum + waste(episode, at), 0);
  const cost = episode.losses.includes(null) ? "risked the game" : `wasted ${counted(wasted, "move")}`;
  const proviso = episode.isSticky ? " if no key sticks" : "";
  const perfect = episode.perfect ? ` ${adviser(episode)} takes ${episode.perfect}${proviso}.` : "";
  const faults = wasted || episode.losses.includes(null) ? `His ${mistakes(episode)} ${cost}` : "No mistakes";
  return `${episode.env} from ${episode.start}: ${ending(episode)}.${perfect} ${faults}.`;
}

function verdict(episode, at) {
  if (at === episode.actions.length) return `The end: ${ending(episode)}.`;
  const [loss, chosen, pressed] = [episode.losses[at], episode.actions[at], episode.pressed[at]];
  const number = places(episode).slice(0, at + 1).reduce((sum, p) => sum + 1 + unread(episode, p), 0);
  const harm = loss === null ? "risks the game" : `wastes ${counted(loss, "move")}`;
  const judged = `Move ${number} is key ${episode.keys[chosen]}: ${loss === 0 ? "perfect" : `a mistake that ${harm}`}.`;
  const slip = ` But key ${episode.keys[pressed]} sticks, which is not his doing.`;
  return pressed === chosen ? judged : judged + slip;
}

function addBoard(episode, name, length, worst) {
  const [section, position] = ["board", "position"].map((id) => byId(id).content.firstElementChild.cloneNode(true));
  const part = (selector) => section.querySelector(selector) ?? position.querySelector(selector);
  part("h2").textContent = name;
  part("h3").textContent = `The position of ${name}`;
  part(".judge").textContent = JUDGES[episode.judge] + (episode.isSticky ? STICKY : "");
  part(".summary").textContent = summary(episode);
  part(".picture").setAttribute("viewBox", episode.frame.join(" "));

  const timeline = part(".timeline");
  timeline.style.setProperty("--places", length);
  for (const at of places(episode)) {
    const bar = timeline.appendChild(element("span", ""));
    const share = episode.losses[at] === null ? 1 : waste(episode, at) / worst;
    bar.classList.toggle("mistake", isMistake(episode, at));
    bar.classList.toggle("slip", episode.pressed[at] !== episode.actions[at]);
    if (isMistake(episode, at)) bar.style.setProperty("--height", `${25 + 75 * share}%`);
    else if (at < episode.actions.length) bar.style.setProperty("--height", "12%");
  }
  timeline.onpointerdown = timeline.onpointermove = (event) => {
    const box = timeline.getBoundingClientRect();
    if (event.buttons) stepTo(Math.floor(((event.clientX - box.left) / box.width) * length));
  };
  byId("boards").append(section);
  byId("positions").append(position);
  return { episode, part, section };
}

function costItem(episode, at, action, best) {
  const cost = episode.costs[at][action];
  const marks = [cost === best && "best", action === episode.actions[at] && "played"].filter(Boolean);
  const item = element("li", "", ...marks);
  const remark = marks.includes("played") ? "played" : cost === null ? "" : `+${figure(cost - best)}`;
  item.append(
    element("span", `key ${episode.keys[action]}`.replace(/^key (.* \()/, "$1")),
    element("b", cost === null ? "∞" : figure(cost)),
    element("span", remark === "+0" ? "best" : remark),
  );
  return item;
}

function showBoard({ episode, part, section }) {
  const at = Math.min(place, episode.actions.length);
  section.dataset.place = at;
  part(".picture").innerHTML = episode.pictures[at].map((shape) => data.shapes[shape]).join("");
  part(".picture").setAttribute("aria-label", `The position after ${counted(at, "key")}`);
  part(".verdict").textContent = verdict(episode, at);
  [...part(".timeline").children].forEach((bar, own) => bar.classList.toggle("current", own === at));

  const costs = episode.costs[at] ?? [];
  const best = Math.min(...costs.filter((cost) => cost !== null));
  part(".costs").replaceChildren(...costs.map((_, action) => costItem(episode, at, action, best)));
  const isMean = episode.judge === "belief" || episode.isSticky;
  part(".unit").textContent = costs.length ? `Moves to win${isMean ? ", on average," : ""} starting with each key:` : "";
  const seen = data.texts[episode.screens[at]];
  part(".seen").textContent = seen ? `He is told: “${seen}”` : "";
  part(".replies").replaceChildren(
    ...(episode.replies[at] ?? []).map(([text, wasRead]) => element("blockquote", text, wasRead ? "read" : "unread")),
  );
  part(".replies").scrollTop = 0;
}

function showPosition({ episode, part }) {
  const at = Math.min(place, episode.actions.length);
  const [line, start] = [episode.lines[at], episode.starts[at]];
  const proviso = episode.isSticky ? ", if no key sticks" : episode.judge === "belief" ? ", this time" : "";
  const causes = [episode.judge === "belief" && SOLVED_UNHIDDEN, episode.isSticky && at > 0 && SOLVED_AFRESH];
  const why = causes.filter(Boolean).join(". Also, ");
  part(".line").textContent = line ? `${adviser(episode)} from here${proviso}: ${line}` : "";
  part(".solving").hidden = start === undefined;
  part("code").textContent = `${data.texts[episode.solve]} ${start}`;
  part(".caveat").textContent = why && `Its figure can differ from those above, because ${why}.`;
}

function showHelp(episode) {
  byId("slips").hidden = !episode.isSticky;
  byId("legend").textContent = data.texts[episode.legend];
  byId("legend").parentElement.hidden = !data.texts[episode.legend];
  byId("rules").textContent = data.texts[episode.rules];
  byId("about").hidden = !data.texts[episode.rules];
}

function mistakeFrom(first, step) {
  for (let at = first; at >= 0 && at <= lastPlace(); at += step) {
    if (boards.some((board) => isMistake(board.episode, at))) return at;
  }
  return null;
}
const nextMistake = () => mistakeFrom(place + (hasMoved ? 1 : 0), 1);
const earlierMistake = () => mistakeFrom(place - 1, -1);

function show() {
  boards.forEach(showBoard);
  boards.forEach(showPosition);
  byId("mistake").disabled = nextMistake() === null;
  byId("earlier").disabled = earlierMistake() === null;
  const rival = wantsRival ? byId("rival").value : "none";
  const address = { episode: data.first + byId("episode").selectedIndex, move: place + 1, ...(rival && { rival }) };
  byId("link").href = `#${new URLSearchParams(address)}`;
  // Browsers limit how often the address may change, so playback leaves it until it stops.
  if (timer === null && location.protocol !== "about:") history.replaceState(null, "", byId("link").href);
}

function goTo(at) {
  place = Math.max(0, Math.min(at, lastPlace()));
  hasMoved = true;
  if (place === lastPlace()) pause();
  show();
}

function stepTo(at) {
  pause();
  goTo(at);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  pause();
  if (place === lastPlace()) goTo(0);
  timer = setInterval(() => goTo(place + 1), Number(byId("speed").value));
  byId("play").textContent = "Pause";
}

function layOut(at) {
  const numbers = [byId("episode").value, byId("rival").value].filter((value) => value !== "");
  const shown = numbers.map((number) => data.episodes[number]);
  const length = Math.max(...shown.map((episode) => episode.pictures.length));
  const worst = Math.max(2, ...shown.flatMap((episode) => places(episode).map((p) => waste(episode, p))));
  const areNamesakes = shown[0].player === shown[1]?.player;
  const nameOf = (episode, own) => (areNamesakes ? `${episode.player} (${"AB"[own]})` : episode.player);
  pause();
  byId("boards").replaceChildren();
  byId("positions").replaceChildren();
  boards = shown.map((episode, own) => addBoard(episode, nameOf(episode, own), length, worst));
  showHelp(shown[0]);
  place = Math.max(0, Math.min(at, lastPlace()));
  hasMoved = place > 0;
  show();
}

function chooseEpisode(number, at = 0, rival = null) {
  if (!(number >= 0 && number < data.listed)) return;
  const [chosen, rivals] = [data.episodes[number], byId("rival")];
  byId("episode").value = number;
  rivals.replaceChildren(new Option("Beside nobody", ""));
  data.episodes.forEach((other, own) => {
    if (own === number || other.startKey !== chosen.startKey) return;
    rivals.add(new Option(`Beside ${other.player}, ${ending(other)}`, own));
    const isNatural = rivals.value === "" && (own >= data.listed || other.player !== chosen.player);
    if (wantsRival && (isNatural || String(own) === rival)) rivals.value = own;
  });
  rivals.disabled = rivals.length === 1;
  layOut(at);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [episode, move] = ["episode", "move"].map((name) => parseInt(address.get(name)) || 1);
  wantsRival = address.get("rival") !== "none";
  chooseEpisode(Math.max(0, Math.min(episode - data.first, data.listed - 1)), move - 1, address.get("rival"));
}

const ACTIONS = {
  first: () => layOut(0),
  back: () => stepTo(place - 1),
  play: () => (timer === null ? play() : stepTo(place)),
  forward: () => stepTo(place + 1),
  last: () => stepTo(lastPlace()),
  mistake: () => stepTo(nextMistake() ?? place),
  earlier: () => stepTo(earlierMistake() ?? place),
};
const KEYS = {
  home: ACTIONS.first,
  arrowleft: ACTIONS.back,
  " ": ACTIONS.play,
  arrowright: ACTIONS.forward,
  end: ACTIONS.last,
  m: (event) => ACTIONS[event.shiftKey ? "earlier" : "mistake"](),
  p: () => chooseEpisode(byId("episode").selectedIndex - 1),
  n: () => chooseEpisode(byId("episode").selectedIndex + 1),
};

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
byId("episode").onchange = (event) => chooseEpisode(event.target.selectedIndex);
byId("speed").onchange = () => timer !== null && play();
byId("rival").onchange = (event) => {
  wantsRival = event.target.value !== "";
  layOut(place);
};
document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const belongsToControl = event.key === " " && event.target.matches("button, select, summary");
  if (!action || belongsToControl || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  action(event);
});
window.addEventListener("hashchange", followAddress);

data.episodes.slice(0, data.listed).forEach((episode, own) => {
  const label = `${data.first + own}. ${episode.player}, ${ending(episode)}, ${mistakes(episode)}`;
  byId("episode").add(new Option(label, own));
});
followAddress();
