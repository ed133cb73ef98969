# For docker-compose.yml: your own alerts on views' values. See docs/guides/plot-and-alert.md.
groups:
  - name: values
    rules:
      - alert: ShopStockLow
        expr: shop_stock_left < 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.key }} is down to {{ $value }}"
