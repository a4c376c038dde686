# The image of the template `code-interpreter`: `base`, with Jupyter kernels and libraries for data. See docs/interpreter.md.
ARG BASE=paddock.local/base
FROM ${BASE}

USER root
COPY requirements.txt /usr/local/share/paddock/
RUN pip install --no-cache-dir --only-binary=:all: --requirement /usr/local/share/paddock/requirements.txt
COPY kernels /usr/local/share/jupyter/kernels
USER 1000

# A new sandbox is Ready only once its Python kernel runs.
ENV PADDOCK_WARM_KERNEL=python
