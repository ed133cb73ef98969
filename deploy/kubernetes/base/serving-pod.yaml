# A patch for the gateway and the query service: their tokens, and a delay before they stop.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: playfold
          env:
            - { name: PLAYFOLD_TOKENS_FILE, value: /secrets/tokens/tokens.json }
          # Requests keep arriving until every node has dropped the pod from its Service.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          # The whole folder, since a file mounted with subPath never sees a changed Secret.
          volumeMounts:
            - { name: tokens, mountPath: /secrets/tokens, readOnly: true }
      volumes:
        - name: tokens
          secret: { secretName: playfold-tokens }
