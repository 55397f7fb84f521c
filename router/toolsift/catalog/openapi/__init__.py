"""Documents that describe an HTTP API, to tools: OpenAPI, Google discovery and Postman."""
