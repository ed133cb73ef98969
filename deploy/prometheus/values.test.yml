# Run with `promtool test rules values.test.yml`. Samples are a minute apart.
rule_files: [values.yml]
evaluation_interval: 1m

tests:
  - name: a product fires while it is low, and not while its view gives no value
    interval: 1m
    input_series:
      - { series: 'shop_stock_left{playbook="shop", view="stock", key="tea"}', values: 5 4 stale }
      - { series: 'shop_stock_left{playbook="shop", view="stock", key="mug"}', values: 9 9 9 }
    alert_rule_test:
      - { alertname: ShopStockLow, eval_time: 0m, exp_alerts: [] }
      - alertname: ShopStockLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, playbook: shop, view: stock, key: tea }
            exp_annotations: { summary: tea is down to 4 }
      - { alertname: ShopStockLow, eval_time: 2m, exp_alerts: [] }
