document:
  dsl: '1.0.3'
  namespace: shop
  name: restock
  version: '1.0.0'
  summary: Orders enough of each product that is running low to bring it up to a target
input:
  schema:
    document:
      type: object
      properties:
        target: { type: integer, minimum: 10 }
      additionalProperties: false
timeout:
  after: { minutes: 2 }
do:
  - look:
      try:
        - recall-stock:
            call: run_definition
            with: { type: recall, name: low-stock }
      catch:
        errors:
          with: { status: 503 }
        retry:
          delay: { seconds: 1 }
          backoff: { exponential: {} }
          limit:
            attempt: { count: 4 }
        do:
          - stock-unknown:
              raise:
                error:
                  type: urn:shop:stock-unknown
                  status: 503
                  title: The stock is not known yet
                  detail: '${ $error.detail }'
      output:
        as: >
          ${ $data.map(({ product, left }) =>
               ({ product, quantity: ($input.target ?? 50) - left })) }
  - order-each:
      for: { each: order, in: '${ $data }' }
      do:
        - order:
            emit:
              event:
                with:
                  type: restock.ordered
                  subject: '${ $order.product }'
                  data: { quantity: '${ $order.quantity }' }
      output:
        as: { ordered: '${ $input }' }
