"use strict";
// Shows what was worked out beforehand. Names go in as text; only our own shapes go in as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const MILLISECONDS_A_MOVE = 600;
const JUDGES = {
  optimal: "Judged against perfect play.",
  belief:
    "Judged by what the player could know from his screens, so the figures are averages over " +
    "where he might be: the orange squares.",
  omniscient:
    "Judged by the omniscient distance, which sees everything. It is a bound, not the " +
    "optimum: the player could not know it.",
};
const STICKY =
  " Keys can stick, so each figure is the number of moves to expect, and only the key that was " +
  "chosen is judged.";

let boards = [];
let place = 0;
let timer = null;

const figure = (value) => String(Number(value.toFixed(value < 0.01 ? 3 : 2)));
const moves = (count) => `${figure(count)} ${count === 1 ? "move" : "moves"}`;
const isMistake = (loss) => loss !== 0 && loss !== undefined;
const lastPlace = () => Math.max(...boards.map((board) => board.episode.actions.length));
const ending = (episode) =>
  `${episode.won ? "won in" : "unfinished after"} ${moves(episode.actions.length)}`;

function addBoard(episode) {
  const section = byId("board").content.firstElementChild.cloneNode(true);
  const part = (selector) => section.querySelector(selector);
  part("h2").textContent = episode.player;
  part(".summary").textContent =
    `${episode.env} from ${episode.start}: ${ending(episode)}. ` +
    `Mistakes: ${episode.losses.filter(isMistake).length}.`;
  part(".judge").textContent = JUDGES[episode.judge] + (episode.isSticky ? STICKY : "");
  part(".picture").setAttribute("viewBox", `0 0 ${episode.size.join(" ")}`);

  const worst = Math.max(2, ...episode.losses);
  episode.losses.forEach((loss, move) => {
    const bar = part(".timeline").appendChild(document.createElement("span"));
    bar.classList.toggle("mistake", isMistake(loss));
    bar.style.setProperty("--height", `${loss === 0 ? 10 : 25 + (75 * (loss ?? worst)) / worst}%`);
    bar.title = verdict(episode, move);
    bar.onclick = () => stepTo(move);
  });
  byId("boards").append(section);
  return { episode, part };
}

function verdict(episode, move) {
  if (move === episode.actions.length) return `The end: ${ending(episode)}.`;
  const loss = episode.losses[move];
  const played = `Move ${move + 1} will be key ${episode.keys[episode.actions[move]]}`;
  const harm = loss === null ? "risks the game" : `wastes ${moves(loss)}`;
  const pressed = episode.pressed[move];
  const slip = ` But key ${episode.keys[pressed]} will stick, which is not his doing.`;
  const judged = `${played}: ${loss === 0 ? "perfect" : `a mistake that ${harm}`}.`;
  return pressed === episode.actions[move] ? judged : judged + slip;
}

function showBoard({ episode, part }) {
  const move = Math.min(place, episode.actions.length);
  part(".picture").innerHTML = episode.pictures[move].map((shape) => data.shapes[shape]).join("");
  part(".picture").setAttribute("aria-label", `The position after ${moves(move)}`);
  part(".verdict").textContent = verdict(episode, move);
  [...part(".timeline").children].forEach((bar, at) => bar.classList.toggle("current", at === move));

  const costs = episode.costs[move] ?? [];
  const best = Math.min(...costs.filter((cost) => cost !== null));
  part("table").hidden = costs.length === 0;
  part("tbody").replaceChildren();
  costs.forEach((cost, action) => {
    const row = part("tbody").insertRow();
    const marks = [cost === best && "best", action === episode.actions[move] && "played"].filter(Boolean);
    const figures = cost === null ? ["no sure win", ""] : [figure(cost), figure(cost - best)];
    row.classList.add(...marks);
    for (const text of [episode.keys[action], ...figures, marks.join(", ")]) {
      row.insertCell().textContent = text;
    }
  });
  const proviso = episode.isSticky ? ", if no key sticks" : "";
  const line = episode.lines[move];
  part(".line").textContent = line ? `Perfect play from here${proviso}: ${line}` : "";
}

function nextMistake() {
  for (let move = place + 1; move < lastPlace(); move++) {
    if (boards.some((board) => isMistake(board.episode.losses[move]))) return move;
  }
  return null;
}

function goTo(move) {
  place = Math.max(0, Math.min(move, lastPlace()));
  byId("scrub").value = place;
  byId("mistake").disabled = nextMistake() === null;
  boards.forEach(showBoard);
  if (place === lastPlace()) pause();
}

function stepTo(move) {
  pause();
  goTo(move);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (timer !== null) return pause();
  if (place === lastPlace()) goTo(0);
  timer = setInterval(() => goTo(place + 1), MILLISECONDS_A_MOVE);
  byId("play").textContent = "Pause";
}

function layOut() {
  byId("boards").replaceChildren();
  const chosen = [byId("episode").value, byId("rival").value].filter((value) => value !== "");
  boards = chosen.map((number) => addBoard(data.episodes[number]));
  byId("scrub").max = lastPlace();
  stepTo(0);
}

function chooseEpisode(number) {
  if (number < 0 || number >= data.listed) return;
  const chosen = data.episodes[number];
  const rivals = byId("rival");
  byId("episode").value = number;
  rivals.replaceChildren(new Option("nobody", ""));
  data.episodes.forEach((other, at) => {
    if (at === number || other.startKey !== chosen.startKey) return;
    rivals.add(new Option(`${other.player}, ${ending(other)}`, at));
    if (rivals.value === "" && (at >= data.listed || other.player !== chosen.player)) rivals.value = at;
  });
  rivals.disabled = rivals.length === 1;
  layOut();
}

const ACTIONS = {
  first: () => stepTo(0),
  back: () => stepTo(place - 1),
  play: playOrPause,
  forward: () => stepTo(place + 1),
  last: () => stepTo(lastPlace()),
  mistake: () => stepTo(nextMistake() ?? place),
};
const KEYS = {
  Home: ACTIONS.first,
  ArrowLeft: ACTIONS.back,
  " ": ACTIONS.play,
  ArrowRight: ACTIONS.forward,
  End: ACTIONS.last,
  m: ACTIONS.mistake,
  M: ACTIONS.mistake,
  ArrowUp: () => chooseEpisode(byId("episode").selectedIndex - 1),
  ArrowDown: () => chooseEpisode(byId("episode").selectedIndex + 1),
};

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
byId("scrub").oninput = (event) => stepTo(Number(event.target.value));
byId("episode").onchange = (event) => chooseEpisode(event.target.selectedIndex);
byId("rival").onchange = layOut;
document.addEventListener("keydown", (event) => {
  const belongsToList = event.target.matches("select") && [" ", "ArrowUp", "ArrowDown"].includes(event.key);
  if (!(event.key in KEYS) || belongsToList || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
// Firefox would also click the focused button when the space bar comes up.
document.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

data.episodes.slice(0, data.listed).forEach((episode, at) => {
  byId("episode").add(new Option(`${data.first + at}. ${episode.player}, ${ending(episode)}`, at));
});
chooseEpisode(0);
