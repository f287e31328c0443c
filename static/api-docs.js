SwaggerUIBundle({
  url: "/api-docs/openapi.json",
  domNode: document.getElementById("swagger"),
  validatorUrl: null,
  defaultModelsExpandDepth: -1,
  syntaxHighlight: false,
});
