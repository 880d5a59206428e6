variables: [GH_TOKEN, GITHUB_TOKEN]
placeholder: ghp_credproxyPlaceholder0000000000000000
allow:
  - { url: https://api.github.com, auth: bearer }
  - { url: https://uploads.github.com, auth: bearer }
  # git takes the same token only as a Basic password.
  - { url: https://github.com, auth: { type: basic, user: x-access-token } }
  # Downloads. Where they need authority, the redirect that leads here carries its own.
  - { url: https://codeload.github.com, methods: [GET, HEAD] }
  - { url: https://raw.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://objects.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://release-assets.githubusercontent.com, methods: [GET, HEAD] }
