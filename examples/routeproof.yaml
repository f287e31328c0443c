# Copy this to routeproof.yaml, set the keys that it names, and run `make run`.
# docs/config.md describes every field.

providers:
  - name: openrouter
    base_url: https://openrouter.ai/api/v1
    api_key_env: OPENROUTER_API_KEY
  - name: anthropic
    protocol: anthropic
    base_url: https://api.anthropic.com
    api_key_env: ANTHROPIC_API_KEY

routes:
  # One model at two hosts is two routes: each host has its own chat template and tool parser.
  - name: kimi-groq
    provider: openrouter
    model: moonshotai/kimi-k2
    extra_body: {provider: {only: [groq]}}
    context_tokens: 131072
    price: {input: 1.00, output: 3.00}
  - name: kimi-together
    provider: openrouter
    model: moonshotai/kimi-k2
    extra_body: {provider: {only: [together]}}
    context_tokens: 131072
    price: {input: 1.00, output: 3.00}
  - name: haiku
    provider: anthropic
    model: claude-haiku-4-5
    capabilities: [tools, streaming, parallel_tools, vision]
    context_tokens: 200000

suites:
  - name: orders
    cases:
      - name: order-status
        prompt: What is the status of order A-4417?
        tools:
          - name: lookup_order
            description: Look up one order.
            parameters:
              type: object
              properties: {order_id: {type: string}}
              required: [order_id]
        calls:
          - tool: lookup_order
            arguments: {order_id: A-4417}
            result: {status: shipped}
        answer: {contains: [shipped]}

chains:
  # Every route, ranked on the built-in tool-contract suite.
  - name: research
    context_tokens: 32000
    latency_budget_ms: 8000
  # Ranked on your own tasks.
  - name: support
    routes: [kimi-groq, kimi-together]
    suite: orders
    latency_budget_ms: 4000
    prefer: price

probing: {per_route_per_hour: 12, daily_usd: 5}
