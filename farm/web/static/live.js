// Keeps a page up to date: it fetches the page again, and replaces the sections that have changed.
"use strict";

const LIVE_MS = 2000;
const QUIET_MS = 60000;
const main = document.querySelector("main");
// As the server sent them, since a reader and the charts change what is in the document.
const sent = new Map([...main.children].map((section) => [section.id, section.outerHTML]));
let lastHeard = new Date();

function isInUse(section) {
  const selection = getSelection();
  const isTyping = document.activeElement.closest("form") && section.contains(document.activeElement);
  return isTyping || (!selection.isCollapsed && section.contains(selection.anchorNode));
}

function replace(old, section) {
  sent.set(section.id, section.outerHTML);
  for (const details of section.querySelectorAll("details[id]")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  const offsets = [...old.querySelectorAll(".scrolls")].map((box) => box.scrollLeft);
  old.dispatchEvent(new Event("replacing", { bubbles: true }));
  old.replaceWith(section);
  section.querySelectorAll(".scrolls").forEach((box, index) => (box.scrollLeft = offsets[index] ?? 0));
  section.dispatchEvent(new Event("replaced", { bubbles: true }));
}

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(QUIET_MS) });
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const sections = [...page.querySelector("main").children];
  if (sections.some((section) => !sent.has(section.id))) return location.reload();
  document.title = page.title;
  main.dataset.live = page.querySelector("main").dataset.live;
  for (const section of sections) {
    const old = document.getElementById(section.id);
    if (sent.get(section.id) !== section.outerHTML && !isInUse(old)) replace(old, section);
  }
  lastHeard = new Date();
}

// A wall screen must not stay green when its hub has gone.
async function keepFresh() {
  const stale = document.getElementById("stale");
  if (!document.hidden) {
    stale.hidden = await refresh().then(() => true, () => false);
    stale.textContent = `! not updated since ${lastHeard.toLocaleString()}`;
  }
  setTimeout(keepFresh, main.dataset.live || document.hidden ? LIVE_MS : QUIET_MS);
}

if (!document.getElementById("error")) setTimeout(keepFresh, main.dataset.live ? LIVE_MS : QUIET_MS);
