// Gives the pieces of text on the page whose contrast with their background is below WCAG's 4.5 to 1.
() => {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminances = new Map();
  // Paints the colours over each other, since any may be translucent.
  const luminance = (colours) => {
    const key = colours.join();
    if (!luminances.has(key)) {
      for (const colour of ["white", ...colours]) {
        pixel.fillStyle = colour;
        pixel.fillRect(0, 0, 1, 1);
      }
      const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data]
        .map((byte) => byte / 255)
        .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
      luminances.set(key, 0.2126 * red + 0.7152 * green + 0.0722 * blue);
    }
    return luminances.get(key);
  };

  const faint = new Set();
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const element = texts.currentNode.parentElement;
    if (!texts.currentNode.data.trim() || element.closest("svg, .headerlink, .onlyprint")) continue;
    const backgrounds = [];
    for (let outer = element; outer; outer = outer.parentElement) {
      backgrounds.unshift(getComputedStyle(outer).backgroundColor);
    }
    const colour = getComputedStyle(element).color;
    const pair = [luminance(backgrounds), luminance([...backgrounds, colour])];
    const contrast = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
    if (contrast < 4.5) faint.add(`${element.tagName}.${element.className} ${colour}: ${contrast.toFixed(1)}`);
  }
  return [...faint];
}
