// Defines <antiphon-voice>. It works with and without type="module".

import(document.currentScript ? new URL("element/voice.js", document.currentScript.src) : "./element/voice.js");
