// The API page. It starts with the key that the dashboard was opened with, if any.
import { savedKey } from "./api.js";

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
const spec = await (await fetch("openapi.json")).json();

// Swagger UI would send every default, which would then override a placement's options and the settings.
for (const parameter of Object.values(spec.paths).flatMap(Object.values).flatMap((call) => call.parameters)) {
  const schema = parameter.schema ?? parameter.content["application/json"].schema;
  if (schema.default != null && schema.default.length !== 0) parameter.description += ` Default: ${schema.default}.`;
  delete schema.default;
  if (parameter.content) Object.assign(parameter, { content: undefined, schema: { type: "string" } });
}

const page = SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: new URL(".", location).href.replace(/\/$/, "") }] },
  dom_id: "#calls",
  syntaxHighlight: { activated: false }, // some of its colours have too little contrast
  tryItOutEnabled: true,
  validatorUrl: null, // or it would show a badge from its makers' site
  onComplete: () => savedKey() && page.preauthorizeApiKey("key", savedKey()),
});

// Swagger UI leaves its fields without labels, and its scrolling texts out of the keyboard's reach.
new MutationObserver(() => {
  for (const field of document.querySelectorAll(":is(input, select, textarea):not([aria-label])")) {
    field.ariaLabel = field.closest("[data-param-name]")?.dataset.paramName ?? field.placeholder?.trim() ?? "";
    field.ariaLabel ||= "Body";
  }
  for (const text of document.querySelectorAll("pre:not([tabindex])")) text.tabIndex = 0;
}).observe(document.body, { childList: true, subtree: true });
