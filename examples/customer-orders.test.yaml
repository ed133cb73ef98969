cases:
  - name: each customer has a total and a list of orders
    events:
      - { type: order.paid, subject: c-1, data: { order: o-1, cents: 4200 } }
      - { type: order.paid, subject: c-2, data: { order: o-2, cents: 1850 } }
      - { type: order.paid, subject: c-1, data: { order: o-3, cents: 990 } }
    input: { customer: c-1 }
    expect: { customer: c-1, cents: 5190, orders: [o-1, o-3] }

  - name: an unknown customer gives null
    events: []
    input: { customer: c-1 }
    expect: null
