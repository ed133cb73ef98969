cases:
  - name: a product is short since the first low count
    events:
      - { type: stock.counted, source: /warehouses/main, subject: kettle, time: 2026-06-01T10:00:00Z, data: { left: 8 } }
      - { type: stock.counted, source: /warehouses/main, subject: kettle, time: 2026-06-03T10:00:00Z, data: { left: 3 } }
    expect: [{ product: kettle, left: 3, since: 2026-06-01T10:00:00.000Z }]

  - name: a delivery ends the shortage, and other warehouses do not count
    events:
      - { type: stock.counted, source: /warehouses/main, subject: teapot, data: { left: 6 } }
      - { type: stock.counted, source: /warehouses/main, subject: teapot, data: { left: 40 } }
      - { type: stock.counted, source: /warehouses/overflow, subject: teapot, data: { left: 2 } }
    expect: []
