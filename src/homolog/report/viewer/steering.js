// Turns, pans and zooms a view, by mouse, touch and keyboard.

const PIXELS_A_RADIAN = 120;
const SLOP = 6; // pixels that a click or a tap may move
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, 1], ArrowDown: [1, -1] };

function steer(view) {
  const { canvas, camera } = view, pointers = new Map();
  let start, dragging = false;
  // From the view's middle, right and up, in halves of its shorter side.
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect(), [width, height] = view.box, half = Math.min(width, height) / 2;
    return [(clientX - left - width / 2) / half, (height / 2 - clientY + top) / half];
  };
  const grip = () => {
    const [first, second = first] = [...pointers.values()].map(placeOf);
    return { middle: first.map((value, k) => (value + second[k]) / 2), span: Math.hypot(first[0] - second[0], first[1] - second[1]) };
  };

  canvas.tabIndex = 0;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    [start, dragging, view.dragged] = [event, pointers.size > 1, pointers.size > 1];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const across = Math.abs(event.clientX - start.clientX), down = Math.abs(event.clientY - start.clientY);
    // A finger that sets off up or down scrolls the page.
    dragging ||= event.pointerType === "touch" ? across > SLOP && across > down : across + down > SLOP;
    if (!dragging) return;
    const before = grip();
    pointers.set(event.pointerId, event);
    const { middle, span } = grip(), pans = pointers.size > 1 || event.shiftKey || event.buttons > 1;
    middle.forEach((value, axis) => {
      const length = value - before.middle[axis];
      if (pans) camera.pan(axis, length);
      else camera.turn(axis, (length * Math.min(...view.box)) / 2 / PIXELS_A_RADIAN);
    });
    if (before.span) camera.magnify(span / before.span, middle);
    view.dragged = true;
    view.section.redraw(view);
  });
  for (const name of ["pointerup", "pointercancel"]) canvas.addEventListener(name, (event) => pointers.delete(event.pointerId));

  canvas.addEventListener("wheel", (event) => {
    // The wheel scrolls the page until a click. A pinch on a touchpad comes as a wheel with Ctrl.
    if (document.activeElement !== canvas && !event.ctrlKey) return;
    event.preventDefault();
    camera.magnify(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 500)), placeOf(event));
    view.section.redraw(view);
  }, { passive: false });
  canvas.ondblclick = () => {
    camera.reset();
    view.section.redraw(view);
  };
  canvas.onkeydown = (event) => {
    const [axis, sign] = ARROWS[event.key] ?? [];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (sign && event.shiftKey) camera.pan(axis, 0.1 * sign);
    else if (sign) camera.turn(axis, (Math.PI / 12) * sign);
    else if (event.key === "+" || event.key === "=") camera.magnify(1.25);
    else if (event.key === "-") camera.magnify(0.8);
    else if (event.key === "0" || event.key === "Home") camera.reset();
    else if (event.key === "Enter") view.pick(...view.box.map((side) => side / 2));
    else return;
    event.preventDefault();
    view.section.redraw(view);
  };
}
