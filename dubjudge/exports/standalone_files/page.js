"use strict";

// A click lasts a millisecond, and can be judged only against what surrounds it.
const LEAD_IN_S = 0.5;
const TAIL_S = 0.4;

let playing = null;

function stop() {
  if (!playing) return;
  playing.audio.pause();
  for (const element of playing.lit) element.classList.remove("playing");
  playing = null;
}

function play(sound, fromS, untilS = Infinity, finding = null) {
  stop();
  const audio = sound.querySelector("audio");
  const head = sound.querySelector("line");
  const unitsPerS = sound.querySelector("svg").viewBox.baseVal.width / axisS(sound);
  const turn = { audio, lit: finding ? [sound, finding] : [sound] };
  playing = turn;
  for (const element of turn.lit) element.classList.add("playing");

  const follow = () => {
    if (playing !== turn) return;
    for (const end of ["x1", "x2"]) head.setAttribute(end, audio.currentTime * unitsPerS);
    if (!audio.seeking && (audio.ended || audio.currentTime >= untilS)) stop();
    else requestAnimationFrame(follow);
  };
  audio.currentTime = Math.max(0, fromS);
  follow();
  audio.play().catch(() => {
    if (playing !== turn) return;
    stop();
    document.getElementById("problem").hidden = false;
  });
}

function axisS(sound) {
  return Number(sound.closest(".sounds").dataset.axis);
}

function filter(select) {
  stop();
  for (const card of document.querySelectorAll("[data-character]")) {
    card.hidden = select.value !== "" && card.dataset.character !== select.value;
  }
  for (const group of document.querySelectorAll(".group")) {
    const all = group.querySelectorAll("article").length;
    const shown = group.querySelectorAll("article:not([hidden])").length;
    group.querySelector(".count").textContent = shown < all ? `${shown} of ${all}` : all;
  }
  // The menu is not printed, and a printout must say that it is partial.
  const notice = document.getElementById("filtered");
  notice.hidden = select.value === "";
  notice.textContent = `Only the lines of ${select.selectedOptions[0].textContent} are listed.`;
}

document.addEventListener("click", ({ target, clientX }) => {
  const sound = target.closest(".sound");
  const finding = target.closest(".finding");
  const span = finding?.querySelector("button")?.dataset;
  const isCopying = !target.closest("button") && !getSelection().isCollapsed;
  if (sound && target.closest("svg")) {
    const { left, width } = target.closest("svg").getBoundingClientRect();
    play(sound, ((clientX - left) / width) * axisS(sound));
  } else if ((sound ?? finding)?.classList.contains("playing")) {
    stop();
  } else if (sound) {
    play(sound, 0);
  } else if (span && !isCopying) {
    const dub = finding.closest("article").querySelector(".sound.dub");
    play(dub, Number(span.start) - LEAD_IN_S, Number(span.end) + TAIL_S, finding);
  }
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && stop());

const menu = document.getElementById("character");
if (menu) {
  menu.addEventListener("change", () => filter(menu));
  // A browser may restore the choice on reload.
  addEventListener("pageshow", () => filter(menu));
}
document.documentElement.classList.add("scripted");
