keys:
  - name: admin
    key: sk-admin
    admin: true
  - name: team
    key_sha256: 3fc923743166bae134970eb2789df5145d8b8041e050acf18067986818f41d13
    models: [m]
    requests_per_minute: 600
    tokens_per_minute: 200000
