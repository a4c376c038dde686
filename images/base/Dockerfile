# The image of the template `base`: Python, Node, git and a C compiler, for the user `user`. See docs/interpreter.md.
FROM docker.io/library/node:24-trixie

# Without its EXTERNALLY-MANAGED file, Debian's pip installs outside a virtual environment, as programs for E2B expect.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends jq python-is-python3 python3-dev python3-pip python3-venv sudo \
 && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED

# The official image has given the number 1000 to its user `node`.
RUN userdel --remove node && useradd --uid 1000 --create-home --shell /bin/bash user

# Some frameworks work in /workspace, which the user could not make on a read-only root.
RUN install --directory --owner user --group user /home/user/workspace && ln -s /home/user/workspace /workspace

# This has no effect unless the template allows privilege escalation.
COPY sudoers /etc/sudoers.d/user
RUN chmod 0440 /etc/sudoers.d/user

# Packages that the user installs go to the home folder, which is kept through sleep.
ENV LANG=C.UTF-8 \
    NPM_CONFIG_PREFIX=/home/user/.local \
    PATH=/home/user/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 1000
WORKDIR /home/user
