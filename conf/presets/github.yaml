about: GitHub's API, git and downloads
keys:
  variables: [GH_TOKEN, GITHUB_TOKEN]
  placeholder: ghp_credproxyPlaceholder0000000000000000
git: github.com
allow:
  - { url: https://api.github.com, repos: all, auth: bearer }
  - { url: https://api.github.com/graphql, repos: all, methods: POST, graphql: {}, auth: bearer }
  - { url: https://uploads.github.com, repos: all, auth: bearer }
  - { url: "https://api.github.com/repos/{repo}", repos: some, auth: bearer }
  - { url: "https://uploads.github.com/repos/{repo}", repos: some, auth: bearer }
  - { url: https://api.github.com/rate_limit, repos: some, methods: GET, auth: bearer }

  # git takes the same token only as a Basic password. It fetches, and asks for LFS objects, by POST.
  - { url: https://github.com, repos: all, git: {}, auth: &git { type: basic, user: x-access-token } }
  - { url: "https://github.com/{repo}", repos: some, git: {}, auth: *git }
  - { url: "https://github.com/{repo}.git", repos: some, git: {}, auth: *git }
  - &fetch { url: "https://github.com/{repo}/git-upload-pack", methods: POST, access: read, git: {}, auth: *git }
  - { <<: *fetch, url: "https://github.com/{repo}.git/git-upload-pack" }
  - { <<: *fetch, url: "https://github.com/{repo}/info/lfs/objects/batch" }
  - { <<: *fetch, url: "https://github.com/{repo}.git/info/lfs/objects/batch" }

  # Where these need authority, the redirect or the LFS answer that leads here carries its own.
  - &download { url: https://codeload.github.com, repos: all, methods: [GET, HEAD] }
  - { <<: *download, url: https://raw.githubusercontent.com }
  - { <<: *download, url: "https://codeload.github.com/{repo}", repos: some }
  - { <<: *download, url: "https://raw.githubusercontent.com/{repo}", repos: some }
  - { url: https://objects.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://release-assets.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://github-cloud.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://github-cloud.s3.amazonaws.com, methods: [GET, HEAD, PUT] }
  - { url: "https://lfs.github.com/{repo}", methods: [GET, HEAD, POST] }
