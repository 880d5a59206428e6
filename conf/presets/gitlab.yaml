about: GitLab's API and git
keys:
  variables: [GITLAB_TOKEN]
  placeholder: glpat-credproxyPlaceholder
git: gitlab.com
allow:
  - { url: https://gitlab.com/api, auth: bearer }
  - { url: https://gitlab.com/api/graphql, methods: POST, graphql: {}, auth: bearer }
  # git takes the same token only as a Basic password. It fetches, and asks for LFS objects, by POST.
  - { url: https://gitlab.com, git: {}, auth: &git { type: basic, user: oauth2 } }
  - &fetch { url: https://gitlab.com/*/*/git-upload-pack, methods: POST, access: read, git: {}, auth: *git }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/git-upload-pack }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/*/git-upload-pack }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/*/*/git-upload-pack }
  - { <<: *fetch, url: https://gitlab.com/*/*/info/lfs/objects/batch }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/info/lfs/objects/batch }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/*/info/lfs/objects/batch }
  - { <<: *fetch, url: https://gitlab.com/*/*/*/*/*/info/lfs/objects/batch }
