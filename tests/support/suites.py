"""Small operator's suites."""

LOOKUP = {
    "name": "lookup_order",
    "description": "Look up one order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}},
        "required": ["order_id"],
    },
}


def order_case(number, **fields):
    return {
        "name": f"order-{number}",
        "prompt": f"What is the status of order A-{number}?",
        "tools": [LOOKUP],
        "calls": [
            {
                "tool": "lookup_order",
                "arguments": {"order_id": f"A-{number}"},
                "result": {"status": "shipped"},
            }
        ],
        "answer": {"contains": ["shipped"]},
        **fields,
    }


def orders(count=3, name="orders"):
    return {"name": name, "cases": [order_case(number) for number in range(1, count + 1)]}
