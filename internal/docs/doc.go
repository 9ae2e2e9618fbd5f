// Package docs holds only tests. They keep the manual's snippets in compiled code, and its links whole.
package docs
