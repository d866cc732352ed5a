package pages

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/llm"
)

// pictures are the types that a browser cannot take for a page. A tool chooses its image's type.
var pictures = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func (s *studio) showImage(c echo.Context) error {
	conversation, err := s.engine.Conversation(c.Request().Context(), c.Param("id"), engine.ConversationQuery{Checkpoint: c.QueryParam("checkpoint")})
	if err != nil {
		return err
	}
	images := imagesOf(conversation, c.QueryParam("message"))
	index, err := strconv.Atoi(c.Param("index"))
	if err != nil || index < 0 || index >= len(images) || !slices.Contains(pictures, images[index].MediaType) {
		return echo.NewHTTPError(http.StatusNotFound, "This conversation has no such PNG, JPEG, GIF or WebP image.")
	}
	c.Response().Header().Set("Cache-Control", "private, max-age=86400")
	return c.Blob(http.StatusOK, images[index].MediaType, images[index].Data)
}

// imagesOf returns the images of a message or a result, at any depth.
func imagesOf(conversation engine.Conversation, messageID string) []llm.Image {
	for _, entry := range conversation.Entries {
		if entry.Message.ID == messageID {
			return entry.Message.Images
		}
		if entry.Subagent != nil {
			if images := imagesOf(*entry.Subagent, messageID); images != nil {
				return images
			}
		}
		for _, use := range entry.Tools {
			if use.Result != nil && use.Result.ID == messageID {
				return use.Result.Images
			}
			if use.Subagent != nil {
				if images := imagesOf(*use.Subagent, messageID); images != nil {
					return images
				}
			}
		}
	}
	return nil
}
