cases:
  - name: a refund counts against the day on which it is made
    events:
      - { type: order.paid, time: 2026-06-01T09:00:00Z, data: { cents: 4200 } }
      - { type: order.paid, time: 2026-06-02T09:00:00Z, data: { cents: 990 } }
      - { type: order.refunded, time: 2026-06-02T15:00:00Z, data: { cents: 4200 } }
    expect:
      - { day: 2026-06-01, cents: 4200 }
      - { day: 2026-06-02, cents: -3210 }

  - name: the input chooses the latest days
    events:
      - { type: order.paid, time: 2026-06-02T09:00:00Z, data: { cents: 990 } }
      - { type: order.paid, time: 2026-06-01T09:00:00Z, data: { cents: 4200 } }
    input: { days: 1 }
    expect: [{ day: 2026-06-02, cents: 990 }]

  - name: an order without an amount is passed over
    events: [{ type: order.paid }, { type: order.paid, data: { cents: many } }]
    expect: []
