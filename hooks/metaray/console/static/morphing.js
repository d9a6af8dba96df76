// Brings the page up to date without taking from its reader what is selected, typed, opened or scrolled back to.

import { Idiomorph } from "./idiomorph-0.8.0.js";

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function isBeingRead(output) {
  const log = output.querySelector(".log");
  return log.scrollTop < -1 || isSelected(log); // a log rests at its end, which is 0
}

export function outputsBeingRead(node) {
  if (!(node instanceof Element)) return [];
  return [node, ...node.querySelectorAll(".output")].filter((each) => each.matches(".output") && isBeingRead(each));
}

export function release(output) {
  getSelection().removeAllRanges();
  output.querySelector(".log").scrollTop = 0;
}

function hold(output) {
  output.querySelector(".held").hidden = false;
}

// Idiomorph moves some nodes out of the page and back, which would take their selection, focus and scroll position.
function keepingThePlace(change) {
  const selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const focused = document.activeElement;
  const scrolled = [...document.querySelectorAll(".log")].map((log) => [log, log.scrollTop]);
  change();
  for (const [log, top] of scrolled) if (log.scrollTop !== top) log.scrollTop = top;
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isCollapsed || !anchorNode.isConnected || !focusNode.isConnected) return;
  if (anchorNode === selection.anchorNode && focusNode === selection.focusNode) return;
  const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
  selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
}

// Says whether something was left as it is.
export function morph(content, fresh) {
  const beingRead = new Set(outputsBeingRead(content));
  const selectedTexts = new Set();
  for (const texts = document.createTreeWalker(content, NodeFilter.SHOW_TEXT); texts.nextNode(); ) {
    if (isSelected(texts.currentNode)) selectedTexts.add(texts.currentNode);
  }
  let isHolding = false;

  function beforeNodeMorphed(old, next) {
    if (beingRead.has(old) && old.querySelector("pre").textContent !== next.querySelector("pre").textContent) {
      hold(old);
      isHolding = true;
      return false;
    }
    if (selectedTexts.has(old) && old.data.trim() && old.data !== next.data) {
      isHolding = true;
      return false;
    }
    return !old.isEqualNode(next);
  }

  function beforeNodeRemoved(old) {
    const outputs = [...beingRead].filter((output) => old.contains(output));
    outputs.forEach(hold);
    isHolding ||= outputs.length > 0;
    return outputs.length === 0;
  }

  function beforeAttributeUpdated(name, element) {
    return name !== "open" && !(name === "value" && element.type !== "hidden");
  }

  const callbacks = { beforeNodeMorphed, beforeNodeRemoved, beforeAttributeUpdated };
  keepingThePlace(() => Idiomorph.morph(content, fresh, { callbacks }));
  return isHolding;
}
