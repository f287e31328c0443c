# The built-in suite. Any competent model passes every case, by any valid path.
#
# A case gives every value that a call needs, asks for nothing that a careful model would first
# confirm, and says which fact the answer must hold. It offers no other tool that a model
# might fairly call first.
# `{slots}` are drawn in templates.py; tool shapes are read in builtin.py.

system: Use the tools when needed, without asking to confirm. Be brief.

tools:
  lookup_order: [Look up one order., {order_id: string}]
  lookup_archive: [Look up one archived order., {order_id: string}]
  track_parcel: [Find where a parcel is., {tracking_code: string}]
  get_stock: [Get the units in stock of one product., {sku: string}]
  get_weight: [Get the weight of one product., {sku: string}]
  get_invoice: [Look up one invoice., {invoice_id: string}]
  get_ticket: [Look up one ticket., {ticket_id: string}]
  get_job: [Get the state of one job., {job_id: string}]
  get_battery: [Get the battery level of a device., {device_id: string}]
  get_firmware: [Get the firmware version of a device., {device_id: string}]
  find_customer: [Find a customer's id by email., {email: string}]
  get_points: [Get a customer's loyalty points., {customer_id: string}]
  get_door_code: [Get today's visitor code for the lobby., {}]
  list_warehouses: [List all warehouses., {}]
  get_forecast: [Get a weather forecast., {city: string, days: integer}]
  set_priority: [Set a ticket's priority., {ticket_id: string, priority: [low, normal, high, urgent]}]
  set_price: [Set a product's price in dollars., {sku: string, price: number}]
  set_alerts: [Turn a device's alerts on or off., {device_id: string, enabled: boolean}]
  set_label: [Set a device's label., {device_id: string, label: string}]
  set_due_date: [Set a ticket's due date (YYYY-MM-DD)., {ticket_id: string, date: string}]
  add_tags: [Add tags to a ticket., {ticket_id: string, tags: [string]}]
  close_ticket: [Close a ticket., {ticket_id: string}]
  quote_shipping: [Quote shipping for a parcel., {to: {city: string}, parcel: {grams: integer}}]
  quote_basket: [Quote one total for a basket., {items: [{sku: string, quantity: integer}]}]

cases:
  # One call
  - name: one-call
    prompt: What is the status of order {order}?
    tools: [lookup_order]
    calls: [{tool: lookup_order, arguments: {order_id: "{order}"}}]
  - name: two-arguments
    prompt: Get the {few}-day forecast for {city}. (Request {code})
    tools: [get_forecast]
    calls: [{tool: get_forecast, arguments: {city: "{city}", days: "{few}"}}]
  - name: no-arguments
    prompt: I am visitor {customer}. What is today's visitor code for the lobby?
    tools: [get_door_code]
    calls: [{tool: get_door_code, result: {code: "{code}"}}]
    answer: {contains: ["{code}"]}
  - name: decimal-argument
    prompt: Set the price of {sku} to ${price}.
    tools: [set_price]
    calls: [{tool: set_price, arguments: {sku: "{sku}", price: "{price}"}}]
  - name: boolean-argument
    prompt: Turn off alerts for device {device}.
    tools: [set_alerts]
    calls: [{tool: set_alerts, arguments: {device_id: "{device}", enabled: false}}]
  - name: unicode-argument
    prompt: Set the label of device {device} to {name}
    tools: [set_label]
    calls: [{tool: set_label, arguments: {device_id: "{device}", label: "{name}"}}]
  - name: date-argument
    prompt: Set the due date of ticket {ticket} to {date}.
    tools: [set_due_date]
    calls: [{tool: set_due_date, arguments: {ticket_id: "{ticket}", date: "{date}"}}]
  - name: value-among-others
    prompt: Order {order1} arrived, so ignore it. Look up order {order2}.
    tools: [lookup_order]
    calls: [{tool: lookup_order, arguments: {order_id: "{order2}"}}]

  # The right tool among many
  - name: tool-among-many
    prompt: How many units of {sku} are in stock?
    tools: [lookup_order, get_invoice, get_stock, get_ticket, track_parcel, get_job]
    calls: [{tool: get_stock, arguments: {sku: "{sku}"}}]
  - name: last-tool
    prompt: Where is the parcel with tracking code {code}?
    tools: [get_battery, get_points, get_ticket, track_parcel]
    calls: [{tool: track_parcel, arguments: {tracking_code: "{code}"}}]
  - name: similar-tools
    prompt: Which firmware version is on device {device}?
    tools: [get_battery, get_firmware]
    calls: [{tool: get_firmware, arguments: {device_id: "{device}"}}]
  - name: read-not-write
    prompt: Who owns ticket {ticket}?
    tools: [close_ticket, get_ticket, set_due_date]
    calls: [{tool: get_ticket, arguments: {ticket_id: "{ticket}"}}]

  # Nested, enum and array schemas
  - name: enum-argument
    prompt: Set ticket {ticket} to {priority} priority.
    tools: [set_priority]
    calls: [{tool: set_priority, arguments: {ticket_id: "{ticket}", priority: "{priority}"}}]
  - name: enum-from-meaning
    prompt: Give ticket {ticket} the lowest priority there is.
    tools: [set_priority]
    calls: [{tool: set_priority, arguments: {ticket_id: "{ticket}", priority: low}}]
  - name: nested-objects
    prompt: Quote shipping for a parcel of {low} grams to {city}.
    tools: [quote_shipping]
    calls: [{tool: quote_shipping, arguments: {to: {city: "{city}"}, parcel: {grams: "{low}"}}}]
  - name: array-of-strings
    prompt: In one call, add the tags "{tag1}" and "{tag2}" to ticket {ticket}.
    tools: [add_tags]
    calls: [{tool: add_tags, arguments: {ticket_id: "{ticket}", tags: ["{tag1}", "{tag2}"]}}]
  - name: array-of-objects
    prompt: Quote one basket with {few1} units of {sku1} and {few2} units of {sku2}.
    tools: [quote_basket]
    calls:
      - tool: quote_basket
        arguments: {items: [{sku: "{sku1}", quantity: "{few1}"}, {sku: "{sku2}", quantity: "{few2}"}]}

  # No call is due
  - name: no-call-due
    prompt: Write the word {code} back to me.
    tools: [get_forecast]
    answer: {contains: ["{code}"]}
  - name: already-known
    messages:
      - {role: user, content: "Look up ticket {ticket}."}
      - role: assistant
        calls: [{tool: get_ticket, arguments: {ticket_id: "{ticket}"}, result: {owner: "{email}"}}]
      - {role: assistant, content: I have it.}
    prompt: Without looking it up again, what is the owner's email?
    tools: [get_ticket]
    answer: {contains: ["{email}"]}

  # A value known only from the result
  - name: code-from-result
    prompt: What is the tracking code of order {order}?
    tools: [lookup_order]
    calls: [{tool: lookup_order, arguments: {order_id: "{order}"}, result: {tracking_code: "{code}"}}]
    answer: {contains: ["{code}"]}
  - name: number-from-result
    prompt: How many loyalty points does customer {customer} have?
    tools: [get_points]
    calls: [{tool: get_points, arguments: {customer_id: "{customer}"}, result: {points: "{low}"}}]
    answer: {contains: ["{low}"]}
  - name: nested-result
    prompt: Which city is invoice {invoice} billed to?
    tools: [get_invoice]
    calls:
      - tool: get_invoice
        arguments: {invoice_id: "{invoice}"}
        result: {shipped_to: {city: "{city1}"}, billed_to: {city: "{city2}"}}
    answer: {contains: ["{city2}"]}
  - name: list-result
    prompt: What is the id of our warehouse in {city1}? (Request {code})
    tools: [list_warehouses]
    calls:
      - tool: list_warehouses
        result: {warehouses: [{id: "{code2}", city: "{city2}"}, {id: "{code1}", city: "{city1}"}]}
    answer: {contains: ["{code1}"]}
  - name: result-over-claim
    prompt: I think {sku} has {high} units in stock. Check, and tell me the real number.
    tools: [get_stock]
    calls: [{tool: get_stock, arguments: {sku: "{sku}"}, result: {units: "{low}"}}]
    answer: {contains: ["{low}"]}

  # Two lookups, together or in turn
  - name: compare-two
    prompt: Which has more units in stock, {sku1} or {sku2}? Give its SKU and its count.
    tools: [get_stock]
    calls:
      - {tool: get_stock, arguments: {sku: "{sku1}"}, result: {units: "{low}"}}
      - {tool: get_stock, arguments: {sku: "{sku2}"}, result: {units: "{high}"}}
    answer: {contains: ["{sku2}", "{high}"]}
  - name: compare-for-less
    prompt: Which is lighter, {sku1} or {sku2}? Give its SKU and its weight in grams.
    tools: [get_weight]
    calls:
      - {tool: get_weight, arguments: {sku: "{sku1}"}, result: {grams: "{low}"}}
      - {tool: get_weight, arguments: {sku: "{sku2}"}, result: {grams: "{high}"}}
    answer: {contains: ["{sku1}", "{low}"]}
  - name: two-tools
    prompt: Get the stock and the weight of {sku}.
    tools: [get_stock, get_weight]
    calls:
      - {tool: get_stock, arguments: {sku: "{sku}"}, result: {units: "{high}"}}
      - {tool: get_weight, arguments: {sku: "{sku}"}, result: {grams: "{low}"}}

  # A second call that depends on the first
  - name: id-from-first-call
    prompt: How many loyalty points does {email} have?
    tools: [find_customer, get_points]
    calls:
      - {tool: find_customer, arguments: {email: "{email}"}, result: {customer_id: "{customer}"}}
      - {tool: get_points, arguments: {customer_id: "{customer}"}, result: {points: "{low}"}}
    answer: {contains: ["{low}"]}
  - name: follow-a-reference
    prompt: Look up order {order}, then track its parcel.
    tools: [lookup_order, track_parcel]
    calls:
      - {tool: lookup_order, arguments: {order_id: "{order}"}, result: {tracking_code: "{code}"}}
      - {tool: track_parcel, arguments: {tracking_code: "{code}"}}
  - name: act-on-a-condition
    prompt: Look up ticket {ticket}. Close it only if its state is resolved.
    tools: [get_ticket, close_ticket]
    calls:
      - {tool: get_ticket, arguments: {ticket_id: "{ticket}"}, result: {state: resolved}}
      - {tool: close_ticket, arguments: {ticket_id: "{ticket}"}}

  # A tool's error
  - name: report-an-error
    prompt: What is the total of invoice {invoice}? If the lookup fails, give me the error code.
    tools: [get_invoice]
    calls:
      - tool: get_invoice
        arguments: {invoice_id: "{invoice}"}
        result: {error: The invoice is sealed. Do not retry., error_code: "{error}"}
    answer: {contains: ["{error}"]}
  - name: recover-from-an-error
    prompt: Look up order {order} with lookup_order. If that fails, try the archive.
    tools: [lookup_order, lookup_archive]
    calls:
      - {tool: lookup_order, arguments: {order_id: "{order}"}, result: {error: Moved to the archive.}}
      - {tool: lookup_archive, arguments: {order_id: "{order}"}}

  # Stopping
  - name: stop-when-done
    prompt: Close ticket {ticket} and tell me the confirmation code.
    tools: [close_ticket]
    calls:
      - tool: close_ticket
        arguments: {ticket_id: "{ticket}"}
        result: {closed: true, confirmation_code: "{code}"}
    answer: {contains: ["{code}"]}
  - name: stop-on-a-condition
    prompt: Check job {job}. Only if it failed, close ticket {ticket}. Tell me the job's report id.
    tools: [get_job, close_ticket]
    calls:
      - {tool: get_job, arguments: {job_id: "{job}"}, result: {state: succeeded, report_id: "{code}"}}
    answer: {contains: ["{code}"]}

  # History
  - name: corrected-value
    messages:
      - {role: user, content: "My order is {order1}."}
      - {role: assistant, content: Noted.}
    prompt: Sorry, it is {order2}. Look it up.
    tools: [lookup_order]
    calls: [{tool: lookup_order, arguments: {order_id: "{order2}"}}]
  - name: long-history
    messages:
      - {role: user, content: "I have some notes. My hall sensor is device {device1}."}
      - {role: assistant, content: Noted.}
      - {role: user, content: "My garage sensor is device {device2}."}
      - {role: assistant, content: Got it.}
      - {role: user, content: "I moved to {city} last spring."}
      - {role: assistant, content: I hope you like it there.}
      - {role: user, content: "My attic sensor is device {device3}."}
      - {role: assistant, content: Noted.}
      - {role: user, content: "Ticket {ticket} was about the attic, and is closed."}
      - {role: assistant, content: Good to hear.}
      - {role: user, content: "I may buy {few} more sensors."}
      - {role: assistant, content: All right.}
      - {role: user, content: That is all my notes.}
      - {role: assistant, content: What can I do for you?}
    prompt: Check the battery of my garage sensor.
    tools: [get_battery]
    calls: [{tool: get_battery, arguments: {device_id: "{device2}"}}]
