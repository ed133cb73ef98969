cases:
  - name: failures come newest first, in whatever order they arrive
    events:
      - type: order
        time: 2026-06-02T09:00:00Z
        data: { customer: c-1, order: o-2, cents: 990, payment: failed, reason: expired_card }
      - type: order
        time: 2026-06-01T09:00:00Z
        data: { customer: c-1, order: o-1, cents: 4200, payment: failed, reason: card_declined }
      - type: order
        time: 2026-06-03T09:00:00Z
        data: { customer: c-1, order: o-3, cents: 2310, payment: succeeded }
    input: { customer: c-1 }
    expect:
      - { time: 2026-06-02T09:00:00.000Z, order: o-2, cents: 990, reason: expired_card }
      - { time: 2026-06-01T09:00:00.000Z, order: o-1, cents: 4200, reason: card_declined }
