about: Downloads from your npm registries
mirrors: npm
allow:
  - { url: "{mirror}", methods: [GET, HEAD], auth: bearer }
  # `npm audit`, which `npm install` runs too.
  - { url: "{mirror}/-/npm/v1/security", methods: POST, access: read, auth: bearer }
